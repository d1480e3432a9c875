// A target's last seconds, and the two plots of them. Time is drawn relative to now, so the axis stands still.

export const TOLERANCE_MM = 2.5;
const WINDOW_S = 20;
const AHEAD_S = 0.6;
const GAP_S = 0.5; // A longer silence breaks a line.
const AXIS_SWITCH_RATIO = 1.5; // Another axis must move this much more, or the plot would flicker between them.
// Streams differ in shape as well as colour.
const MARKS = [
  { glyph: "●", marker: "circle", color: "#e69f00" },
  { glyph: "◆", marker: "diamond", color: "#ffffff" },
  { glyph: "■", marker: "square", color: "#3fd6a0" },
  { glyph: "▲", marker: "triangle", color: "#f0e442" },
];

const rootStyle = getComputedStyle(document.documentElement);
const colour = (name) => rootStyle.getPropertyValue(`--${name}`);
const field = (name) => ({ field: name });
export const mark = (index) => MARKS[index % MARKS.length];

function extent(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
}

export class History {
  predictions = []; // { t, position, bound }, with no position while the prediction is not usable
  errors = []; // { t, error, bound }
  measurements = []; // { t, stream, position }
  retrainings = []; // { t }
  #retrainingCount = Infinity;

  add(target, now) {
    const last = this.predictions.at(-1);
    if (last && (!target.prediction || target.prediction.t - last.t > GAP_S || target.epoch !== last.epoch)) {
      this.predictions.push({ t: last.t, epoch: target.epoch });
    }
    if (target.prediction) this.predictions.push({ ...target.prediction, epoch: target.epoch });
    if (now - this.errors.at(-1)?.t > GAP_S) this.errors.push({ t: now });
    this.errors.push({ t: now, error: target.error, bound: target.bound });
    this.measurements.push(...target.measurements);
    if (target.retrainings > this.#retrainingCount) this.retrainings.push({ t: now });
    this.#retrainingCount = target.retrainings ?? Infinity;
    for (const name of ["predictions", "errors", "measurements", "retrainings"]) {
      this[name] = this[name].filter(({ t }) => Math.abs(now - t) < WINDOW_S + 1);
    }
  }

  // The axis that moves most, staying with `current` unless another clearly moves more.
  liveliestAxis(current) {
    const spans = [0, 1, 2].map((axis) => {
      const [low, high] = extent(this.measurements.map(({ position }) => position[axis]));
      return high - low;
    });
    const largest = Math.max(...spans);
    return largest > AXIS_SWITCH_RATIO * spans[current] ? spans.indexOf(largest) : current;
  }
}

function figure(timeLabel) {
  const rem = parseFloat(rootStyle.fontSize);
  const plot = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    tools: [],
    toolbar_location: null,
    x_range: new Bokeh.Range1d({ start: -WINDOW_S, end: AHEAD_S }),
    y_range: new Bokeh.Range1d(),
    x_axis_label: timeLabel,
    min_border_left: Math.round(3.6 * rem),
    min_border_top: Math.round(0.6 * rem),
    min_border_bottom: Math.round(2 * rem),
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
  });
  for (const axis of [...plot.xaxes, ...plot.yaxes]) {
    axis.setv({
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_label_text_color: colour("quiet"),
      major_label_text_font_size: "0.95rem",
      axis_label_text_color: colour("quiet"),
      axis_label_text_font_size: "0.95rem",
      axis_label_text_font_style: "normal",
    });
  }
  plot.yaxes[0].ticker.desired_num_ticks = 4;
  plot.grid.grid_line_color = colour("grid");
  plot.add_layout(new Bokeh.Span({ location: 0, dimension: "height", line_color: colour("quiet") }));
  return plot;
}

// Changes the range only when the data leave it or fill less than half of it.
function fit(range, low, high, margin) {
  if (low < range.start || high > range.end || high - low + 2 * margin < (range.end - range.start) / 2) {
    range.setv({ start: low === 0 ? 0 : low - margin, end: high + margin });
  }
}

export class Charts {
  #sources = {};
  #views;

  constructor(positionElement, accuracyElement) {
    const source = (name, ...columns) => {
      const data = Object.fromEntries(["t", ...columns].map((column) => [column, []]));
      return (this.#sources[name] = new Bokeh.ColumnDataSource({ data }));
    };
    const x = field("t");
    const blue = colour("prediction");

    this.position = figure(null);
    this.position.patches({
      xs: x, ys: field("y"), source: source("band", "y"), fill_color: blue, fill_alpha: 0.28, line_color: null,
    });
    this.position.scatter({
      x, y: field("y"), marker: field("marker"), size: field("size"), fill_color: field("color"), line_color: null,
      source: source("measurements", "y", "marker", "size", "color"),
    });
    this.position.line({ x, y: field("y"), source: source("predictions", "y"), line_color: blue, line_width: 3 });

    this.accuracy = figure("seconds from now");
    this.accuracy.add_layout(new Bokeh.Span({
      location: TOLERANCE_MM, dimension: "width", line_color: colour("warning"), line_dash: "dashed", line_width: 2,
    }));
    const errors = source("errors", "error", "bound");
    this.accuracy.line({ x, y: field("bound"), source: errors, line_color: blue, line_width: 2 });
    this.accuracy.line({ x, y: field("error"), source: errors, line_color: colour("error"), line_width: 3 });
    this.accuracy.scatter({
      x, y: field("y"), source: source("retrainings", "y"), marker: "inverted_triangle", size: 18,
      fill_color: colour("retrained"), line_color: null,
    });

    this.#views = [
      Bokeh.Plotting.show(this.position, positionElement),
      Bokeh.Plotting.show(this.accuracy, accuracyElement),
    ];
  }

  async remove() {
    for (const view of await Promise.all(this.#views)) view.remove();
  }

  draw(history, now, axis, streams) {
    const times = (rows) => rows.map(({ t }) => t - now);
    const { predictions, errors, retrainings } = history;
    const t = times(predictions);
    const position = predictions.map((row) => row.position?.[axis] ?? NaN);
    const bound = predictions.map((row) => row.bound ?? NaN);
    const error = errors.map((row) => row.error ?? NaN);
    const radius = errors.map((row) => row.bound ?? NaN);

    // One outline for each unbroken stretch of usable predictions.
    const stretches = [[]];
    position.forEach((value, index) => (Number.isNaN(value) ? stretches.push([]) : stretches.at(-1).push(index)));
    const outlines = stretches.filter((indices) => indices.length).map((indices) => [
      ...indices.map((index) => [t[index], position[index] + bound[index]]),
      ...indices.toReversed().map((index) => [t[index], position[index] - bound[index]]),
    ]);
    const band = outlines.map((outline) => outline.map(([, y]) => y));

    const measured = history.measurements.filter((row) => row.position[axis] !== null);
    const indices = measured.map((row) => Math.max(0, streams.findIndex(({ name }) => name === row.stream)));
    const y = measured.map((row) => row.position[axis]);

    const [low, high] = extent([...y, ...band.flat()]);
    fit(this.position.y_range, low, high, 0.1 * (high - low) + 0.5);
    fit(this.accuracy.y_range, 0, 1.15 * extent([TOLERANCE_MM, ...radius, ...error])[1], 0.6);

    this.#sources.predictions.data = { t, y: position };
    this.#sources.band.data = { t: outlines.map((outline) => outline.map(([time]) => time)), y: band };
    this.#sources.measurements.data = {
      t: times(measured),
      y,
      marker: indices.map((index) => mark(index).marker),
      color: indices.map((index) => mark(index).color),
      size: indices.map((index) => (streams[index]?.rate > 5 ? 6 : 15)),
    };
    this.#sources.errors.data = { t: times(errors), error, bound: radius };
    const top = 0.9 * this.accuracy.y_range.end;
    this.#sources.retrainings.data = { t: times(retrainings), y: retrainings.map(() => top) };
  }
}
