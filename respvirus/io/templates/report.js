// Draws each figure's Vega-Lite chart to the page's width, saves it, and keeps tables on the page.

const INK = "#1d2733", MUTED = "#566270";
const FULL_WIDTH = 920; // px: of the page's column, and of a saved figure
const PAPER_WIDTH = 670; // px: A4 within its margins
const NARROWEST_PANEL = 215, AXIS = 62, LETTER = 6.4; // px
const STYLE = {
  aria: false,
  font: "system-ui, Helvetica, Arial, sans-serif",
  padding: 4,
  view: { stroke: null },
  title: { anchor: "start", color: INK, fontSize: 15, offset: 12 },
  axis: {
    domainColor: "#aab3bd", tickColor: "#aab3bd", gridColor: "#e4e8ec", labelColor: MUTED, labelFontSize: 11,
    labelLimit: 0, titleColor: MUTED, titleFontSize: 11, titleFontWeight: "normal",
  },
  header: { labelAnchor: "start", labelColor: INK, labelFontSize: 12, labelFontWeight: "bold", labelPadding: 4 },
  legend: { orient: "top", labelColor: INK, labelFontSize: 12, labelLimit: 0, titleColor: MUTED, titleLimit: 0 },
};

// Vega-Lite fits only single views to a width, so panels are sized and wrapped here.
function fit(spec, width) {
  const panels = spec.hconcat ?? spec.concat;
  if (spec.vconcat) {
    spec.vconcat.forEach((part) => fit(part, width - AXIS));
  } else if (spec.facet || panels) {
    const labels = spec.usermeta?.labelWidth ?? 0;
    const most = spec.columns ?? panels?.length ?? 1;
    const columns = Math.max(1, Math.min(most, Math.floor((width - labels) / NARROWEST_PANEL)));
    const each = (width - labels) / columns - (labels ? 24 : AXIS);
    delete spec.hconcat;
    Object.assign(spec, panels && { concat: panels }, { columns });
    (panels ?? [spec.spec]).forEach((panel) => (panel.width = each));
  } else {
    spec.width = width;
  }
}

async function draw(element, { spec, tables }, width, options = {}) {
  const sized = structuredClone(spec);
  if (!spec.usermeta?.fixedWidth) fit(sized, width); // or else the style sheet shrinks it as a whole
  if (sized.width === width) sized.autosize = { type: "fit-x", contains: "padding" };
  sized.datasets = { ...sized.datasets };
  for (const [name, { columns, data }] of Object.entries(tables)) {
    sized.datasets[name] = data.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
  }
  const columns = Math.max(1, Math.floor((width - AXIS) / (50 + LETTER * (spec.usermeta?.longestSeries ?? 12))));
  const config = { ...STYLE, legend: { ...STYLE.legend, columns } };
  // `ast` interprets expressions, since the page's security policy allows no eval.
  return vegaEmbed(element, sized, { actions: false, ast: true, renderer: "svg", config, ...options });
}

function asCsv({ columns, data }) {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const text = value.replace(/^(\d{4}-\d\d-\d\d)T00:00:00$/, "$1").replace(/^\s*[=+\-@]/, "'$&"); // never a formula
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  return [columns, ...data].map((row) => row.map(cell).join(",") + "\n").join("");
}

class Figure {
  constructor(element) {
    this.element = element;
    this.content = JSON.parse(element.querySelector("script").textContent);
    for (const button of element.querySelectorAll(".save button")) button.onclick = () => this.save(button.value);
  }

  // The chart, with its sliders where the reader left them.
  current(changes = {}) {
    const { spec, tables } = this.content;
    const params = spec.params?.map((p) => (p.bind && this.drawn ? { ...p, value: this.drawn.view.signal(p.name) } : p));
    return { tables, spec: { ...spec, ...(params && { params }), ...changes } };
  }

  async show() {
    const [chart, bind] = [".drawing", ".controls"].map((part) => this.element.querySelector(part));
    if (this.width === chart.clientWidth) return;
    this.width = chart.clientWidth;
    const content = this.current();
    this.drawn?.finalize();
    bind.replaceChildren();
    this.drawn = await draw(chart, content, this.width, { bind });
  }

  async save(form) {
    const link = Object.assign(document.createElement("a"), { download: `${this.element.dataset.name}.${form}` });
    if (form === "csv") {
      link.href = URL.createObjectURL(new Blob([asCsv(Object.values(this.content.tables)[0])], { type: "text/csv" }));
    } else {
      const content = this.current({ title: this.content.title, padding: 14 });
      const whole = await draw(document.createElement("div"), content, FULL_WIDTH);
      link.href = await whole.view.toImageURL(form, form === "png" ? 2 : 1);
      whole.finalize();
    }
    link.click();
  }
}

function fitTables() {
  for (const box of document.querySelectorAll(".table")) {
    const table = box.querySelector("table");
    box.classList.remove("stacked");
    table.style.width = "min-content";
    const [least, room] = [table.offsetWidth, box.clientWidth];
    table.style.width = "";
    box.classList.toggle("wide", least > PAPER_WIDTH);
    if (least <= room + 1) continue;
    box.classList.add("stacked");
    const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.title = titles[cell.cellIndex];
  }
}

const figures = [...document.querySelectorAll("figure[data-name]")].map((element) => new Figure(element));
async function layOut() {
  fitTables();
  for (const figure of figures) {
    await figure.show().catch(reportError);
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  document.body.dataset.ready = innerWidth;
}

let pending = layOut(), resizing, folded = [];
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => (pending = pending.then(layOut)), 150);
});
addEventListener("toggle", fitTables, true);
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
  fitTables();
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
