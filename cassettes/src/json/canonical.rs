//! One spelling for each JSON value, so that equal values have equal bytes.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Json, MAX_DEPTH, compose::write_list, escape::has_escape, quote};

impl Json<'_> {
    /// This value with sorted keys, no white space, and one spelling for each string and number.
    /// No digit is lost: `1.0` is `1`, and `9007199254740993` is not `9007199254740992`.
    pub fn canonical(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.0.len());
        self.write_canonical(&mut out, 0);
        out
    }

    pub(crate) fn write_canonical(self, out: &mut Vec<u8>, depth: usize) {
        if self.is_string() && has_escape(self.0) {
            out.extend(quote(self.plain()));
        } else if self.is_number() {
            write_number(self.0, out);
        } else if self.is_object() && depth < MAX_DEPTH {
            Self::write_canonical_members(self.members(), out, depth);
        } else if self.is_array() && depth < MAX_DEPTH {
            write_list(*b"[]", self.items(), out, |item, out| item.write_canonical(out, depth + 1));
        } else {
            out.extend_from_slice(self.0);
        }
    }

    pub(crate) fn write_canonical_members<'a>(
        members: impl Iterator<Item = (Json<'a>, Json<'a>)>,
        out: &mut Vec<u8>,
        depth: usize,
    ) {
        let mut members: SmallVec<[_; 4]> = members.map(|(key, value)| (key.plain(), key, value)).collect();
        members.sort_by(|(left, ..), (right, ..)| left.iter().cmp(right.iter()));
        write_list(*b"{}", &members, out, |(name, key, value), out| {
            match name {
                Cow::Borrowed(_) => out.extend_from_slice(key.0),
                Cow::Owned(name) => out.extend(quote(name)),
            }
            out.push(b':');
            value.write_canonical(out, depth + 1);
        });
    }
}

/// Writes numbers of everyday size in full, as misses and reports show them, and others with an exponent.
fn write_number(number: &[u8], out: &mut Vec<u8>) {
    const MOST_ZEROS: usize = 30;
    if number.len() <= MOST_ZEROS && number.iter().all(u8::is_ascii_digit) {
        return out.extend_from_slice(number);
    }
    let text = String::from_utf8_lossy(number);
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let Ok(exponent) = exponent.parse::<i64>() else { return out.extend_from_slice(number) };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches(['-', '0']);
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return out.push(b'0');
    }
    let exponent = i128::from(exponent) + (digits.len() - significant.len()) as i128 - fraction.len() as i128;
    out.extend(whole.starts_with('-').then_some(b'-'));
    let text = match usize::try_from(exponent.abs()) {
        Ok(zeros @ ..=MOST_ZEROS) if exponent >= 0 => format!("{significant}{}", "0".repeat(zeros)),
        Ok(places @ ..=MOST_ZEROS) => {
            let (whole, fraction) = significant.split_at(significant.len().saturating_sub(places));
            format!("{whole:0>1}.{fraction:0>places$}")
        }
        _ => format!("{significant}e{exponent}"),
    };
    out.extend(text.bytes());
}
