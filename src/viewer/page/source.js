// Where rows come from: the `view` command, or the data inside an exported page.

export function openSource() {
  const data = JSON.parse(byId("data").textContent);
  return data ? embeddedSource(data) : liveSource();
}

function liveSource() {
  let [edition, next] = ["none", 0];
  const ask = async (path, options) => {
    // The query holds the token, if the port has one.
    const response = await fetch(path + location.search, options);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  return {
    isLive: true,
    async news() {
      const news = await ask(`news/${edition}/${next}`);
      const isFresh = news.edition !== edition;
      ({ edition, next } = news);
      return { ...news, isFresh };
    },
    detail: (number) => ask(`detail/${number}`),
    async search(words, from) {
      const [found, reached] = await ask(`search/${from}`, { method: "POST", body: words });
      return { found, reached, isDone: reached >= next || reached <= from };
    },
  };
}

function embeddedSource({ cassettes, rows }) {
  const escapes = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
  const unescaped = (text) =>
    text.replace(/\\(?:u([\da-fA-F]{4})|(.))/g, (_, code, letter) =>
      code ? String.fromCharCode(parseInt(code, 16)) : (escapes[letter] ?? letter),
    );
  // As stored, in a string, or in JSON inside a string: the same rule as `view` has.
  const mentions = (text, words, depth = 0) =>
    text.toLowerCase().includes(words) ||
    (depth < 2 && text.includes("\\") && mentions(unescaped(text), words, depth + 1));
  return {
    isLive: false,
    news: async () => ({ rows: rows.map(([row]) => row), cassettes, warnings: [], isFresh: true }),
    detail: async (number) => rows[number][1],
    async search(words) {
      const has = (text) => mentions(text ?? "", words.toLowerCase());
      const found = rows.filter(([, { first, response }]) => has(first) || has(response));
      return { found: found.map(([row]) => row.number), reached: 0, isDone: true };
    },
  };
}
