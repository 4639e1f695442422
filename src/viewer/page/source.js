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
    detail: (number) => ask(`row/${edition}/${number}`),
    async search(words, from) {
      const [found, reached] = await ask(`search/${from}`, { method: "POST", body: words });
      return { found, reached, isDone: reached >= next || reached <= from };
    },
  };
}

function embeddedSource({ cassettes, rows }) {
  return {
    isLive: false,
    news: async () => ({ rows: rows.map(([row]) => row), cassettes, warnings: [], isFresh: true }),
    detail: async (number) => rows[number][1],
    async search(words) {
      const pattern = patternOf(words);
      const has = (text) => mentions(text ?? "", pattern);
      const found = rows.filter(([, { first, response }]) => has(first) || has(response));
      return { found: found.map(([row]) => row.number), reached: 0, isDone: true };
    },
  };
}
