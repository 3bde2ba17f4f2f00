// The fields of a form for an object's JSON schema. What has no plainer field is typed as JSON.

import { h } from "../dom.js";
import { t } from "../language.js";

/** The name of the field for the keys that the schema allows and does not list. */
const OTHERS = "*";

/** Follows a reference, and takes the one type of a value that may also be null. */
function resolved(property, { $defs }) {
  const { $ref, anyOf, ...own } = property;
  const choices = anyOf?.filter(({ type }) => type !== "null");
  const inner = $ref ? $defs[$ref.split("/").at(-1)] : choices?.length === 1 && choices[0];
  return inner ? { ...resolved(inner, { $defs }), title: undefined, ...own } : own;
}

function properties(schema) {
  const named = Object.entries(schema.properties ?? {}).map(([key, property]) => ({
    ...resolved(property, schema),
    key,
    name: `input ${key}`,
    isRequired: schema.required?.includes(key) ?? false,
  }));
  const others = { name: OTHERS, title: t("Other inputs"), type: "object" };
  return schema.additionalProperties ? [...named, others] : named;
}

const choicesOf = (property) =>
  property.enum ?? (property.type === "boolean" ? [true, false] : null);
const isNumber = ({ type }) => type === "number" || type === "integer";
const isJson = (property) =>
  !choicesOf(property) && !isNumber(property) && property.type !== "string";

function control(property) {
  const { name, type, default: usual, isRequired } = property;
  const oninput = ({ target }) => target.setCustomValidity("");
  const common = { name, required: isRequired, oninput };
  const choices = choicesOf(property);
  if (choices) {
    const text = (each) => (typeof each === "boolean" ? (each ? t("Yes") : t("No")) : `${each}`);
    const option = (each) =>
      h("option", { value: JSON.stringify(each), selected: each === usual }, text(each));
    return h("select", common, usual == null && h("option", { value: "" }), choices.map(option));
  }
  if (isNumber(property)) {
    const { minimum: min, maximum: max } = property;
    const step = type === "integer" ? 1 : "any";
    return h("input", { ...common, type: "number", step, min, max, value: usual });
  }
  if (isJson(property)) {
    return h("textarea", { ...common, rows: 1 }, usual != null && JSON.stringify(usual));
  }
  if (property.key === "request") return h("textarea", { ...common, rows: 3 }, usual);
  return h("input", { ...common, autocomplete: "off", value: usual });
}

export const inputFields = (schema) =>
  properties(schema).map((property) => {
    const { key, title, description } = property;
    const name = key === "request" ? t("Request") : (title ?? key);
    return h(
      "label",
      {},
      isJson(property) ? t("{name}, as JSON", { name }) : name,
      control(property),
      description && h("span", { class: "soft" }, description),
    );
  });

function valueOf(property, text) {
  if (isNumber(property)) return Number(text);
  const value = choicesOf(property) || isJson(property) ? JSON.parse(text) : text;
  if (property.name === OTHERS && value?.constructor !== Object) throw new SyntaxError();
  return value;
}

/** The form's values, less the blank ones. If one cannot be read, its field says so. */
export function readInput(schema, form) {
  const [named, others] = [{}, {}];
  for (const property of properties(schema)) {
    const field = form.elements[property.name];
    if (!field.value.trim()) continue;
    try {
      const value = valueOf(property, field.value);
      if (property.name === OTHERS) Object.assign(others, value);
      else named[property.key] = value;
    } catch {
      const example = property.type === "array" ? '["line:1"]' : '{"p_mw": 1}';
      field.setCustomValidity(t("Write this as JSON, such as {example}.", { example }));
      field.reportValidity();
      return null;
    }
  }
  return { ...others, ...named };
}
