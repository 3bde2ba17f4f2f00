// Records as a table that can be sorted, and saved as CSV.

import { button, h, save } from "../dom.js";
import { isChinese, said, t } from "../language.js";
import { linked } from "../links.js";
import { columnName, short } from "../wording.js";

const MOST_SHOWN = 200;
const LONG_TEXT = 30;
/** The columns whose cells name a quantity, and those that come first as they say what a row is. */
const NAMING = ["field", "quantity"];
const LEADING = ["bus", "unit", "outage"];
const FORMULA = /^[ \n]*[=+\-@\t\r＝＋－＠]/;
const collator = new Intl.Collator(undefined, { numeric: true });

const isRecord = (value) => value?.constructor === Object;

/** The cells of a record, in the chosen language. One that it nests gives `outer.inner`. */
function cellsOf(record, prefix = "") {
  return Object.keys(record)
    .filter((key) => !(key.endsWith("_zh") && key.slice(0, -3) in record))
    .flatMap((key) => {
      if (NAMING.includes(key) && record[key]) return [[prefix + key, columnName(record[key])]];
      const value = typeof record[key] === "object" ? record[key] : said(record, key);
      if (isRecord(value)) return cellsOf(value, `${prefix}${key}.`);
      return [[prefix + key, Array.isArray(value) ? value.map(inWords).join("; ") : value]];
    });
}

function inWords(item) {
  if (!isRecord(item)) return item;
  return said(item, "message") ?? cellsOf(item).map(([, value]) => value).join(" ");
}

/** A record that has an element's table and its index is given that element's id. */
const withId = ({ index, ...record }) =>
  index == null ? record : { ...record, element: `${record.element}:${index}` };

/** `rows` hold a value for each of `columns`. A column with no value in it is left out. */
export function tableOf(records) {
  const flat = records.map((record) => Object.fromEntries(cellsOf(withId(record))));
  const leading = "binding" in flat[0] || !("element" in flat[0]) ? LEADING : [];
  const keys = [...new Set([...leading, ...flat.flatMap(Object.keys)])].filter((key) =>
    flat.some((row) => (row[key] ?? "") !== ""),
  );
  return { columns: keys.map(columnName), keys, rows: flat.map((row) => keys.map((key) => row[key])) };
}

/** The lists of records in a tool's result, each with its key. */
export const listsIn = (result) =>
  Object.entries(result ?? {}).filter(
    ([key, value]) =>
      key !== "scaled_changes" && Array.isArray(value) && value.length && value.every(isRecord),
  );

/** What has no value comes last, either way. */
function sorted(rows, sorting) {
  if (!sorting) return rows;
  const { column, sign } = sorting;
  return rows.toSorted(({ [column]: a }, { [column]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  });
}

function shown(value) {
  if (typeof value === "number") return Number.isInteger(value) ? `${value}` : short(value, 5);
  if (typeof value === "boolean") return value ? t("Yes") : t("No");
  return value == null ? "–" : linked(`${value}`);
}

/** `sorting` has the `column` and the `sign`. `sort` is called with the next one. */
export function sortable(key, { columns, rows }, sorting, sort) {
  const isFigure = columns.map((_, n) => rows.some((row) => typeof row[n] === "number"));
  const isLong = columns.map((_, n) => rows.some((row) => row[n]?.length > LONG_TEXT));
  const kind = (n) => (isFigure[n] ? "figure" : isLong[n] && "text");
  const heading = (name, column) => {
    const sign = sorting?.column === column ? sorting.sign : 0;
    const next = { column, sign: sign ? -sign : isFigure[column] ? -1 : 1 };
    const order = { 1: "ascending", "-1": "descending" }[sign];
    const text = sort ? button(`sort ${key} ${column}`, name, () => sort(next)) : name;
    return h("th", { scope: "col", class: kind(column), "aria-sort": order }, text);
  };
  const line = (row) => h("tr", {}, row.map((value, n) => h("td", { class: kind(n) }, shown(value))));
  const more = rows.length - MOST_SHOWN;
  return [
    h(
      "table",
      { class: "records" },
      h("thead", {}, h("tr", {}, columns.map(heading))),
      h("tbody", {}, sorted(rows, sorting).slice(0, MOST_SHOWN).map(line)),
    ),
    more > 0 && h("p", { class: "soft" }, t("{count} more are in the saved file.", { count: more })),
  ];
}

/** It has the mark that Excel needs for UTF-8, and an apostrophe before any formula. */
export function saveCsv(name, { columns, keys, rows }, sorting) {
  const cell = (value) =>
    typeof value === "string"
      ? `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`
      : (value ?? "");
  const headings = isChinese() ? columns : (keys ?? columns);
  const lines = [headings, ...sorted(rows, sorting)].map((row) => `${row.map(cell)}\r\n`);
  save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), `${name}.csv`);
}
