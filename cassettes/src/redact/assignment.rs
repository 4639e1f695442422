//! Finds the value that follows a name, in the syntaxes of configuration files and of source code.

use std::ops::Range;

use super::{
    escaped::{Char, Cursor, LONGEST_VALUE, is_word_byte, starts_line},
    names::is_among,
    values::{Form, Sighting},
    words,
};

/// A value that may be a secret, and how it is written.
pub(super) type Found = (Sighting, Form);

/// The value after the name at `span`.
pub(super) fn value_after(json: &[u8], span: Range<usize>, name: &str) -> Option<Found> {
    let (before, mut cursor) = (&json[..span.start], Cursor { json, at: span.end });
    if let Some(quote) = cursor.eat_quote() {
        return after_quoted_name(before, cursor, quote, name);
    }
    if before.ends_with(b"<") && cursor.eat(">") {
        let text = cursor.eat_while(|next| !b"<\n\"".contains(&next.byte));
        return cursor.eat("</").then(|| (Sighting::new(text, name), Form::Setting));
    }
    let is_line = starts_line(json, span.start);
    cursor.eat("[]");
    // Markdown has `**Password:** X` and `**Password**: X`.
    if cursor.eat(":** ") || cursor.eat("**: ") {
        return value(cursor, name, Form::Inline);
    }
    let is_spaced = cursor.eat_spaces();
    skip_type(&mut cursor);
    let form = if is_line { Form::Line } else { Form::Inline };
    if cursor.eat("==") || cursor.eat("::") {
        None
    } else if ["=>", ":=", "?="].iter().any(|operator| cursor.eat(operator)) {
        value(cursor, name, form)
    } else if cursor.eat("||") || cursor.eat("??") || cursor.eat(":-") {
        value(cursor, name, Form::Beside).map(|(sighting, _)| (sighting, Form::Beside))
    } else if cursor.eat("=") {
        match is_spaced || cursor.is_at(b" ") {
            // `user, password = "a", "b"`
            true if before.ends_with(b", ")
                && cursor.rest().starts_with(b" ")
                && is_line_of_names(before) =>
            {
                None
            }
            true => value(cursor, name, form),
            false => after_equals(before, cursor, name, form),
        }
    } else if cursor.eat(":") {
        after_colon(cursor, name, form)
    } else if name.starts_with("--") && (is_spaced || eat_next_item(&mut cursor)) {
        value(cursor, name, Form::Inline)
    } else if is_spaced && name == "PASSWORD" && cursor.is_at(b"'") {
        // `CREATE ROLE app PASSWORD 'X'`
        value(cursor, name, Form::Inline)
    } else if is_spaced && (is_line || follows_keyword(before)) {
        value(cursor, name, Form::Beside).map(|(sighting, _)| (sighting, Form::Beside))
    } else {
        None
    }
}

/// Steps to the next item of a YAML list, if one follows.
fn eat_next_item(cursor: &mut Cursor) -> bool {
    cursor.eat_white_space();
    cursor.eat("- ") && !cursor.is_at(b"-")
}

fn is_line_of_names(before: &[u8]) -> bool {
    let names = before
        .iter()
        .rev()
        .take(100)
        .take_while(|&&byte| is_word_byte(byte) || b", .".contains(&byte))
        .count();
    starts_line(before, before.len() - names + usize::from(before[..before.len() - names].ends_with(b"\\")))
}

/// As in `ENV API_KEY X` and `.netrc`, where a space is all that comes between a name and its value.
fn follows_keyword(before: &[u8]) -> bool {
    let mut words = before[before.len().saturating_sub(64)..].rsplit(|&byte| byte == b' ').skip(1);
    words.next().is_some_and(|word| {
        ["ENV", "define", "set", "setenv", "WITH", "with"].iter().any(|it| word.ends_with(it.as_bytes()))
    }) || words.next().is_some_and(|word| word.ends_with(b"login"))
}

/// Steps over the type in `name: Type = …` and `name string = …`.
fn skip_type(cursor: &mut Cursor) {
    let mut ahead = *cursor;
    let has_type = match ahead.eat(": ") {
        true => {
            ahead.eat_while(|next| is_word_byte(next.byte) || b" &'.[]<>|?".contains(&next.byte)).len() < 48
                && ahead.json[ahead.at - 1] == b' '
        }
        false => ahead.eat("string "),
    };
    if has_type && ahead.rest().starts_with(b"= ") {
        *cursor = ahead;
    }
}

/// `"name": "value"`, `'name' => 'value'`, `env["name"] = "value"` and `define("name", "value")`.
fn after_quoted_name(before: &[u8], mut cursor: Cursor, quote: Char, name: &str) -> Option<Found> {
    let lead = before.trim_ascii_end().iter().rev().find(|byte| !b"\\\"'` #".contains(byte));
    cursor.eat("]");
    cursor.eat_white_space();
    let form = if cursor.eat(":") && lead != Some(&b'?') {
        if quote.is_outer_quote() { Form::Argument } else { Form::Member }
    } else if name.starts_with("--") && cursor.eat(",") {
        cursor.eat_white_space();
        let (span, escapes) = cursor.eat_string()?;
        let sighting = Sighting { escapes, ..Sighting::new(span, name) };
        return (cursor.json[sighting.span.start] != b'-').then_some((sighting, Form::Inline));
    } else if quote.is_outer_quote() || cursor.eat("==") {
        return None;
    } else if cursor.eat("=>") || cursor.eat("=") {
        Form::Quoted
    } else if (cursor.eat(", default=") || cursor.eat(",") || cursor.eat(") or")) && lead == Some(&b'(') {
        if name.contains(char::is_lowercase) { Form::Beside } else { Form::Quoted }
    } else {
        return None;
    };
    cursor.eat_white_space();
    if matches!(form, Form::Quoted | Form::Beside) {
        return quoted(cursor, name).map(|sighting| (sighting, form));
    }
    // Terraform's outputs are `"name": {"value": "X"}`.
    let mut inner = cursor;
    if inner.eat("{") {
        inner.eat_white_space();
        if inner.eat("\"value\":") {
            inner.eat_spaces();
            cursor = inner;
        }
    }
    if cursor.is_at(b"\"'") {
        // A quote of the JSON around a Python dict is no part of that.
        let is_own = cursor.peek()?.backslashes >= quote.backslashes
            && (quote.byte == b'"' || !cursor.peek()?.is_outer_quote());
        let (span, escapes) = cursor.eat_string().filter(|_| is_own)?;
        return Some((Sighting { escapes, ..Sighting::new(span, name) }, form));
    }
    let digits = cursor.eat_while(|next| next.byte.is_ascii_digit());
    let quote = [vec![b'\\'; quote.backslashes], vec![quote.byte]].concat();
    (digits.len() > 3 && !cursor.is_at(b".eE"))
        .then(|| (Sighting { quote, ..Sighting::new(digits, name) }, form))
}

/// `name=value` with no space, as a shell, a URL, a form and a connection string have it.
fn after_equals(before: &[u8], mut cursor: Cursor, name: &str, form: Form) -> Option<Found> {
    let mut end = cursor;
    let in_query = end.eat_bare(b" \n\"'`\\&#<>)");
    let is_first_field =
        before.ends_with(b"\"") && end.eat("&") && !end.eat_word().is_empty() && end.eat("=");
    if is_first_field || [&b"?"[..], b"&", b"\\u0026", b"&amp;"].iter().any(|it| before.ends_with(it)) {
        return Some((Sighting::new(in_query, name), Form::Setting));
    }
    let is_connection_string = (before.ends_with(b";") && !name.contains('.'))
        || (before.ends_with(b"; ") && name.starts_with(char::is_uppercase));
    if is_connection_string && !cursor.is_at(b"\"'") {
        let field = cursor.eat_bare(b";\n\"'`\\");
        if cursor.is_at(b";") {
            return Some((Sighting::new(field, name), Form::Setting));
        }
        cursor.at = field.start;
    }
    if is_connection_string || name.starts_with('-') || !name.contains(char::is_lowercase) {
        // To a shell, backquotes hold a command.
        cursor.peek().filter(|next| next.byte != b'`')?;
        return value(cursor, name, Form::Setting).map(|(sighting, _)| (sighting, Form::Setting));
    }
    value(cursor, name, form)
}

/// `name: value`, as YAML, a header and an object in code have it.
fn after_colon(mut cursor: Cursor, name: &str, form: Form) -> Option<Found> {
    const TYPES: &str = "str string bytes int number bool boolean any object unknown";
    let is_header = name.starts_with(char::is_uppercase) || name.starts_with("x-");
    // A header may go without the space, but `secret:name` is a part of an ARN, or an image and its tag.
    if !cursor.eat_spaces() && !is_header && !cursor.is_at(b"\"'") {
        return None;
    }
    let mut ahead = cursor;
    if name.eq_ignore_ascii_case("cookie")
        && cursor.json[ahead.eat_bare(b" ;\n")].contains(&b'=')
        && ahead.eat("; ")
    {
        let cookies = cursor.eat_while(|next| next.byte != b'\n' && !next.is_quote());
        return Some((Sighting::new(cookies, name), Form::Member));
    }
    if let Some(block) = block_scalar(cursor) {
        return Some((Sighting::new(block, name), Form::Quoted));
    }
    let (sighting, own) = value(cursor, name, form)?;
    let text = &cursor.json[sighting.span.clone()];
    // Compose files have `POSTGRES_PASSWORD: example`, and no type is written like that.
    let is_setting = own == Form::Line
        && !name.contains(char::is_lowercase)
        && text.iter().all(u8::is_ascii_lowercase)
        && !is_among(text, TYPES);
    let is_header_value = own != Form::Quoted && is_header && name.contains('-') && text.len() >= 8;
    Some((sighting, if is_setting || is_header_value { Form::Setting } else { own }))
}

/// The text of a YAML block of one line, after `|` or `>`.
fn block_scalar(mut cursor: Cursor) -> Option<Range<usize>> {
    let sign = cursor.eat_while(|next| b"|>-".contains(&next.byte));
    if sign.is_empty() || !cursor.eat("\n") {
        return None;
    }
    cursor.eat_white_space();
    let line = cursor.eat_while(|next| !b" \n\"".contains(&next.byte));
    cursor.is_at_line_end().then_some(line)
}

/// The value that comes next, in quotes or not. `form` is that of one without quotes.
pub(super) fn value(mut cursor: Cursor, name: &str, form: Form) -> Option<Found> {
    cursor.eat_spaces();
    if let Some(sighting) = quoted(cursor, name) {
        return Some((sighting, Form::Quoted));
    }
    // `Authorization: token X`
    let mut after_scheme = cursor;
    if is_scheme(after_scheme.eat_word())
        && after_scheme.eat_spaces()
        && is_among(name.rsplit('-').next()?, "authorization")
    {
        let token = after_scheme.eat_while(|next| is_word_byte(next.byte) || b"-.~+/=:".contains(&next.byte));
        return (token.len() >= 8).then(|| (Sighting::new(token, "authorization"), Form::Setting));
    }
    let mut span = cursor.eat_bare(b" \n\\\"'`");
    // `SecretStr("X")`
    if cursor.json[span.clone()].ends_with(b"(") {
        return quoted(cursor, name).map(|sighting| (sighting, Form::Beside));
    }
    // `Cookie: id="X"`
    if cursor.json[span.clone()].ends_with(b"=")
        && name.ends_with("ookie")
        && let Some(sighting) = quoted(cursor, name)
    {
        return Some((sighting, Form::Quoted));
    }
    let whole = span.end;
    span.end = span.start + bare_length(&cursor.json[span.clone()], form == Form::Setting);
    let form = if form == Form::Line && !(span.end == whole && cursor.is_at_line_end()) {
        Form::Inline
    } else {
        form
    };
    let is_literal = cursor.json[span.clone()]
        .first()
        .is_some_and(|first| !b"{<=[(&".contains(first) && (*first != b'*' || form == Form::Setting));
    is_literal.then(|| (Sighting::new(span, name), form))
}

/// How much of a word is the value: not the next assignment, nor the punctuation of what surrounds it.
fn bare_length(word: &[u8], is_setting: bool) -> usize {
    let starts_another = |rest: &[u8]| {
        let name = rest.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'-').count();
        rest.is_empty()
            || (name > 0
                && matches!(rest[name..], [b'=' | b':', next, ..] if next != b'=')
                && !words::is_random(&rest[..name]))
    };
    let is_end = |at: usize| {
        (b";,&".contains(&word[at]) && starts_another(&word[at + 1..]))
            || word[at..].starts_with(b"</")
            || word[at..].starts_with(b"&&")
    };
    let mut value = &word[..(0..word.len()).find(|&at| is_end(at)).unwrap_or(word.len())];
    loop {
        value = match value {
            [rest @ .., b')'] if !rest.contains(&b'(') => rest,
            [rest @ .., b'}'] if !rest.contains(&b'{') => rest,
            [rest @ .., b']'] if !rest.contains(&b'[') => rest,
            [rest @ .., b';' | b','] => rest,
            [rest @ .., b'.'] if !is_setting && !rest.ends_with(b".") => rest,
            _ => return value.len(),
        };
    }
}

/// A string of source code or configuration, on one line.
pub(super) fn quoted(mut cursor: Cursor, name: &str) -> Option<Sighting> {
    let mut after_prefix = cursor;
    if is_among(after_prefix.eat_word(), "b r u rb br") {
        cursor = after_prefix;
    }
    let mut after_two = cursor;
    if (after_two.eat("\"\"") && after_two.is_at(b"\"")) || (after_two.eat("''") && after_two.is_at(b"'")) {
        cursor = after_two;
    }
    cursor.peek().filter(|quote| !quote.is_outer_quote())?;
    let (span, escapes) = cursor.eat_string()?;
    let text = &cursor.json[span.clone()];
    let is_one_line = Cursor { json: text, at: 0 }.eat_while(|next| next.byte != b'\n').end
        >= text.len().min(LONGEST_VALUE);
    // In `"password=" + password + "&"` the quote closes a string, and opens none.
    let is_between_strings = text.first().is_some_and(|first| {
        b" ,:]}".contains(first) || (b";)+.".contains(first) && !words::is_random(text))
    });
    let mut inside = Cursor { json: text, at: 0 };
    let is_concatenation =
        inside.eat_quote().is_some() && (inside.eat(" +") || inside.eat(" .") || inside.eat("+"));
    let is_template = is_concatenation || text.windows(2).any(|pair| pair == b"${");
    (is_one_line && !is_between_strings && !is_template)
        .then(|| Sighting { escapes, ..Sighting::new(span, name) })
}

/// Whether a word says what kind of credential follows it in an `Authorization` header.
pub(super) fn is_scheme(word: &[u8]) -> bool {
    is_among(word, "bearer basic token bot apikey oauth ssws jwt dpop")
}
