import {
  type Component,
  Input,
  matchesKey,
  type SelectItem,
  SelectList,
  type SelectListLayoutOptions,
} from "@earendil-works/pi-tui";
import { headline } from "../../protocol/text.js";
import { bold, clip, dim, EDITOR } from "../views/style.js";

const VISIBLE_ITEMS = 10;
const LAYOUT: SelectListLayoutOptions = {
  minPrimaryColumnWidth: 10,
  maxPrimaryColumnWidth: 44,
  truncatePrimary: ({ text, maxWidth }) => headline(text, maxWidth),
};
const LIST_KEYS = ["up", "down", "enter", "escape", "ctrl+c"] as const;

/** A list to choose from with the arrow keys. Typing keeps the items that have every typed word. */
export class Picker implements Component {
  private readonly title: string;
  private readonly items: SelectItem[];
  private readonly onDone: (value?: string) => void;
  private readonly input = new Input();
  private list: SelectList;

  constructor(title: string, items: SelectItem[], filter: string, onDone: (value?: string) => void) {
    this.title = title;
    this.items = items;
    this.onDone = onDone;
    if (filter !== "") this.input.handleInput(filter);
    this.list = this.filtered();
  }

  handleInput(key: string): void {
    if (LIST_KEYS.some((name) => matchesKey(key, name))) return this.list.handleInput(key);
    const before = this.input.getValue();
    this.input.handleInput(key);
    if (this.input.getValue() !== before) this.list = this.filtered();
  }

  render(width: number): string[] {
    const rule = dim("─".repeat(width));
    const rows = this.list.getSelectedItem() ? this.list.render(width) : [dim("  Nothing matches.")];
    const title = `${bold(this.title)} ${dim("Type to filter · ↑↓ choose · Enter opens · Esc goes back")}`;
    return [rule, title, ...this.input.render(width), ...rows, rule].map((line) => clip(line, width));
  }

  invalidate(): void {}

  private filtered(): SelectList {
    const words = this.input.getValue().toLowerCase().split(/\s+/);
    const items = this.items.filter(({ value, label, description }) =>
      words.every((word) => `${value} ${label} ${description}`.toLowerCase().includes(word)),
    );
    const list = new SelectList(items, VISIBLE_ITEMS, EDITOR.selectList, LAYOUT);
    list.onSelect = ({ value }) => this.onDone(value);
    list.onCancel = () => this.onDone();
    return list;
  }
}
