import { byId, html, show } from "./dom.js";

/** Browsers refuse a page that rewrites its address on every repeat of a key. */
const ADDRESS_DELAY_MS = 400;

const addressOf = (item) => `#${item.is}/${item.id}`;

/** What the user has picked. Every view follows it, and so do the address and the history. */
class Selection {
  item = null;
  listeners = [];
  kinds = new Map();

  /** Makes items selectable: each gets its kind as `is`, and its index as `id`. */
  enrol(kind, items) {
    items.forEach((item, id) => Object.assign(item, { is: kind, id }));
    this.kinds.set(kind, items);
    return items;
  }

  /** `views[kind](item)` gives the details of an item. `first` is picked if the address has none. */
  start(views, first) {
    const setSheet = (isOpen) => document.documentElement.classList.toggle("detailed", isOpen);
    const follow = () => {
      clearTimeout(this.timer);
      const [kind, id] = location.hash.slice(1).split("/");
      const item = this.kinds.get(kind)?.[Number(id)];
      if (item ?? first) this.set(item ?? first);
      setSheet(item !== undefined);
    };
    this.listeners.unshift((item) => {
      show(byId("detail"), views[item.is](item)).scrollTop = 0;
      setSheet(true);
    });
    byId("close").addEventListener("click", () => setSheet(false));
    document.addEventListener("keydown", (event) => event.key === "Escape" && setSheet(false));
    window.addEventListener("popstate", follow);
    follow();
  }

  set(item) {
    this.item = item;
    for (const listener of this.listeners) listener(item);
  }

  /** A step with the keys, which Back passes over. */
  move(item) {
    this.set(item);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.writeAddress(), ADDRESS_DELAY_MS);
  }

  /** A click or a link, which Back undoes. */
  open(item) {
    if (this.timer) this.writeAddress();
    if (item !== this.item) history.pushState(null, "", addressOf(item));
    this.set(item);
  }

  writeAddress() {
    clearTimeout(this.timer);
    this.timer = null;
    history.replaceState(null, "", addressOf(this.item));
  }
}

export const selection = new Selection();

export function link(item, content, attributes = { class: "link" }) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const isInDetails = byId("detail").contains(event.currentTarget);
    selection.open(item);
    if (isInDetails) byId("detail").focus({ preventScroll: true });
  };
  return html("a", { ...attributes, href: addressOf(item), click }, content);
}
