// Ties the views to the address bar and the keyboard. All that is shown follows from the link.

class Page {
  input = /** @type {HTMLInputElement} */ (byId("search"));
  keys = /** @type {HTMLDialogElement} */ (byId("keys"));
  list = new ResultList();
  visits = 0;

  /** @param {Index} index */
  constructor(index) {
    document.title = `${index.title} · aotscope`;
    byId("title").textContent = index.title;
    byId("facts").append(...index.facts.map((fact) => element("span", "", fact)));
    byId("tabs").hidden = !index.comparison;
    this.plain = index.stacks === undefined ? sizeView(index) : stacksView(index.stacks);
    this.changes = index.comparison && changesView(index, index.comparison, this.plain.links);
    this.view = this.plain;

    addEventListener("hashchange", () => this.follow().catch(showFailure));
    addEventListener("keydown", (event) => this.onKey(event));
    let width = innerWidth;
    let height = innerHeight;
    addEventListener("resize", () => {
      if (width !== innerWidth || height !== innerHeight) this.view.map?.draw();
      [width, height] = [innerWidth, innerHeight];
    });
    this.input.addEventListener("input", () => this.search());
    byId("theme").addEventListener("click", switchTheme);
    byId("help").addEventListener("click", () => this.keys.showModal());
    this.keys.addEventListener("click", () => this.keys.close());
  }

  search() {
    this.list.show(this.view.catalog, this.input.value);
    this.view.narrow?.(this.list.matches);
    const route = new URLSearchParams(location.hash.slice(1));
    if ((route.get("q") ?? "") === this.input.value) return;
    if (this.input.value) route.set("q", this.input.value);
    else route.delete("q");
    history.replaceState(null, "", `#${route}`);
  }

  async follow() {
    const visit = ++this.visits;
    const route = new URLSearchParams(location.hash.slice(1));
    const wantsSize = route.has("method") || route.get("view") === "size";
    const view = (this.view = this.changes && !wantsSize ? this.changes : this.plain);
    const item = view.links.find(route);
    this.input.value = route.get("q") ?? this.input.value;
    this.search();
    this.list.choose(item);

    const missing = item < 0 && route.get(view.links.field);
    /** @type {Detail | undefined} */
    const detail = missing
      ? { parts: [detailHeading(missing, "This report has nothing of that name.")] }
      : await view.detail(item, route);
    if (visit !== this.visits) return;

    byId("size-tab").classList.toggle("chosen", view === this.plain);
    byId("changes-tab").classList.toggle("chosen", view === this.changes);
    byId("totals").replaceChildren(...view.totals);
    const pane = byId("detail");
    pane.hidden = !detail;
    // Leaving the same parts in place keeps their focus and their scrolling.
    if (pane.firstChild !== detail?.parts[0]) pane.replaceChildren(...(detail?.parts ?? []));
    byId("overview").hidden = !view.map;
    byId("overview").classList.toggle("strip", Boolean(detail));
    const mapHadFocus = byId("map").contains(document.activeElement);
    view.map?.zoom(route.getAll("in"), item);
    view.map?.draw();
    if (mapHadFocus) this.focusContent();
    detail?.onShown?.();
  }

  focusContent() {
    const content = byId("detail").querySelector("[tabindex='0']") ?? byId("map").firstChild;
    if (content instanceof HTMLElement) content.focus();
  }

  /** @param {number} step */
  async openResult(step) {
    const link = this.list.neighbour(step);
    if (!link) return;
    // Walking down a list makes one entry in the history.
    if (this.list.chosen < 0) history.pushState(null, "", link);
    else history.replaceState(null, "", link);
    await this.follow().catch(showFailure);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || this.keys.open)
      return;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions =
      event.target === this.input
        ? {
            ArrowDown: () => this.openResult(1),
            ArrowUp: () => this.openResult(-1),
            Enter: () => this.openResult(0).then(() => this.focusContent()),
            Escape: () => {
              this.input.value = "";
              this.input.blur();
              this.search();
            },
          }
        : {
            "/": () => {
              this.input.focus();
              this.input.select();
            },
            j: () => this.openResult(1),
            k: () => this.openResult(-1),
            d: () =>
              this.changes && byId(this.view === this.plain ? "changes-tab" : "size-tab").click(),
            t: switchTheme,
            "?": () => this.keys.showModal(),
            Escape: () => (location.hash = this.view.map?.outwards() ?? ""),
          };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function followSystemTheme() {
  document.documentElement.classList.toggle("dark", systemIsDark.matches);
}

function switchTheme() {
  document.documentElement.classList.toggle("dark");
}

/** @param {unknown} error */
function showFailure(error) {
  byId("detail").hidden = false;
  byId("detail").replaceChildren(detailHeading("The report could not be read", String(error)));
}

followSystemTheme();
systemIsDark.addEventListener("change", followSystemTheme);
readBlock("index")
  .then((text) => new Page(JSON.parse(text)).follow())
  .catch(showFailure);
