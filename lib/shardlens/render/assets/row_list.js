import { fill, html, onStepKey, show } from "./dom.js";
import { fitNames } from "./names.js";
import { clamp } from "./numbers.js";

/** A list that builds only the rows in view, so that its length costs nothing. */
export class RowList {
  static ROW = 30;
  static SPARE_ROWS = 8;

  /**
   * `draw(row)` gives a row's element. `pick(row, opened)` hears of a click or a key, `turn(row,
   * open)` of → and ←, and `scrolled(row)` of the row that is at the top.
   */
  constructor(node, hooks) {
    Object.assign(this, hooks, { node, rows: [], current: -1, built: new Map() });
    this.body = node.appendChild(html("div", { class: "rows", role: "presentation" }));
    node.addEventListener("scroll", () => this.paint());
    node.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.paint()).observe(node);
  }

  setRows(rows) {
    this.rows = rows;
    this.current = -1;
    this.built.clear();
    this.body.style.height = `${(rows.length || 2) * RowList.ROW}px`;
    show(this.body, rows.length === 0 && html("p", { class: "nothing" }, this.empty()));
    this.paint();
  }

  /** Marks a row and scrolls to it. -1 marks none. */
  setCurrent(index) {
    this.current = index;
    const { scrollTop, clientHeight } = this.node;
    const top = index * RowList.ROW;
    const nearest = clamp(scrollTop, top + RowList.ROW - clientHeight, top);
    const far = Math.abs(nearest - scrollTop) > 2 * RowList.ROW;
    if (index >= 0) this.node.scrollTop = far ? top - clientHeight / 2 : nearest;
    this.paint();
  }

  build(index) {
    const element = fill(this.draw(this.rows[index]), {
      id: `${this.node.id}-${index}`,
      role: "option",
      "aria-posinset": index + 1,
      "aria-setsize": this.rows.length,
      click: () => this.choose(index, true),
    }, []);
    element.style.top = `${index * RowList.ROW}px`;
    this.built.set(index, this.body.appendChild(element));
    return element;
  }

  paint() {
    const { scrollTop, clientHeight } = this.node;
    const first = Math.max(0, Math.floor(scrollTop / RowList.ROW) - RowList.SPARE_ROWS);
    const beyond = Math.ceil((scrollTop + clientHeight) / RowList.ROW) + RowList.SPARE_ROWS;
    for (const [index, element] of this.built) {
      if (index >= first && index < beyond) continue;
      element.remove();
      this.built.delete(index);
    }
    for (let index = first; index < Math.min(beyond, this.rows.length); ++index) {
      const element = this.built.get(index) ?? this.build(index);
      element.setAttribute("aria-selected", index === this.current);
    }
    this.node.setAttribute("aria-activedescendant", this.built.get(this.current)?.id ?? "");
    fitNames(this.body);
    this.scrolled?.(this.rows[Math.ceil(scrollTop / RowList.ROW)]);
  }

  choose(index, opened) {
    this.setCurrent(index);
    this.pick(this.rows[index], opened);
    // On a narrow page the details may have risen over it.
    this.built.get(this.current)?.scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    if (this.rows.length === 0) return;
    const open = { ArrowRight: true, ArrowLeft: false }[event.key];
    if (open !== undefined && this.current >= 0 && !event.altKey && !event.metaKey) {
      this.turn?.(this.rows[this.current], open);
    }
    const page = Math.floor(this.node.clientHeight / RowList.ROW);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Enter: 0, " ": 0 };
    onStepKey(event, steps, (step) =>
      this.choose(clamp(this.current + step, 0, this.rows.length - 1), step === 0));
  }
}
