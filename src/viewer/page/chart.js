// The latency of each answered call, from the first to the last, on a logarithmic scale.

export class Chart {
  #calls = [];
  #chosen;
  #percentiles = [];
  #place = () => [0, 0];

  constructor(canvas, choose) {
    this.canvas = canvas;
    canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      let [nearest, least] = [undefined, Infinity];
      this.#calls.forEach((call, at) => {
        const [x, y] = this.#place(at, call.took);
        const distance = Math.hypot(x - offsetX, y - offsetY);
        if (distance < least) [nearest, least] = [call, distance];
      });
      if (nearest) choose(nearest);
    });
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(rows) {
    this.#calls = rows.filter((row) => row.took !== null);
    const sorted = Float64Array.from(this.#calls, (call) => call.took).sort();
    const at = (rank) => sorted[Math.max(0, Math.ceil((sorted.length * rank) / 100) - 1)];
    this.#percentiles = sorted.length ? [0, 50, 95, 99, 100].map(at) : [];
    this.canvas.hidden = sorted.length === 0;
    const figures = this.#figures().map((figure) => figure.join(" "));
    this.canvas.ariaLabel = `Latency of each call: ${figures.join(", ")}`;
    this.draw();
  }

  choose(row) {
    this.#chosen = row;
    this.draw();
  }

  #figures() {
    return this.#percentiles.slice(1).map((ms, at) => [["p50", "p95", "p99", "max"][at], duration(ms)]);
  }

  draw() {
    const [{ canvas }, calls] = [this, this.#calls];
    const { clientWidth: width, clientHeight: height } = canvas;
    if (calls.length === 0 || width === 0) return;
    const colour = (name) => {
      canvas.style.color = `var(--${name})`;
      return getComputedStyle(canvas).color;
    };
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const power = (ms) => Math.log10(Math.max(ms, 0.01));
    const low = Math.floor(power(this.#percentiles[0]));
    const high = Math.max(low + 1, Math.ceil(power(this.#percentiles[4])));
    const [left, right, top, bottom] = [68, width - 124, 8, height - 12];
    this.#place = (at, ms) => [
      left + ((at + 0.5) / calls.length) * (right - left),
      bottom - ((power(ms) - low) / (high - low)) * (bottom - top),
    ];

    const [line, faint, text] = ["line", "faint", "text"].map(colour);
    const write = (words, x, y, textAlign, fillStyle) => Object.assign(pen, { textAlign, fillStyle }).fillText(words, x, y);
    Object.assign(pen, { font: "11px Inter, system-ui, sans-serif", textBaseline: "middle" });
    for (let step = low; step <= high; step += Math.ceil((high - low) / 5)) {
      const y = Math.round(this.#place(0, 10 ** step)[1]);
      pen.fillStyle = line;
      pen.fillRect(left, y, right - left, 1);
      write(step < 3 ? `${1 / 10 ** -step} ms` : `${10 ** (step - 3)} s`, left - 8, y, "right", faint);
    }
    this.#figures().forEach(([name, value], at) => {
      write(name, right + 20, 18 + at * 19, "left", faint);
      write(value, width - 16, 18 + at * 19, "right", text);
    });

    // A crowd of ordinary calls is drawn faint. The slowest and the failed go on top, where it cannot hide them.
    const isOrdinary = (call) => calls.length > 2000 && call.took <= this.#percentiles[3];
    const toneOf = (call) =>
      call.faulted ? "fault" : call.status === "error" ? "bad" : isOrdinary(call) ? "crowd" : "accent";
    const dot = (at, radius) => {
      pen.beginPath();
      pen.arc(...this.#place(at, calls[at].took), radius, 0, 2 * Math.PI);
    };
    for (const tone of ["crowd", "accent", "fault", "bad"]) {
      const isCrowd = tone === "crowd";
      pen.fillStyle = colour(isCrowd ? "accent" : tone);
      pen.globalAlpha = isCrowd ? Math.max(0.1, 2000 / calls.length) : 1;
      calls.forEach((call, at) => {
        if (toneOf(call) !== tone) return;
        if (isCrowd) return pen.fillRect(...this.#place(at, call.took), 1.5, 1.5);
        dot(at, calls.length > 300 ? 1.5 : 3);
        pen.fill();
      });
    }
    const chosen = calls.indexOf(this.#chosen);
    if (chosen >= 0) {
      dot(chosen, 6);
      Object.assign(pen, { strokeStyle: text, lineWidth: 1.5 }).stroke();
    }
  }
}
