// A script's `meta.args` in words, for help, the dashboard and models.
import { isRecord, type Json, type JsonObject, tryParseJson } from "../json.js";
import { choicesOf, formsOf, listAt, propertiesOf, typesOf } from "../setup/script-args.js";

/** How many levels of nested objects are spelled out. */
const MAX_LEVELS = 3;

const LIMITS = {
  minimum: "at least",
  exclusiveMinimum: "above",
  maximum: "at most",
  exclusiveMaximum: "below",
  pattern: "matches",
};

export interface ArgHelp {
  /** Such as `dir`, `limits.files` or `items[].path`. For the args as a whole, `args`. */
  name: string;
  /** Such as `array of string`, or the choices: `"fast" or "slow"`. */
  type: string;
  /** Whether it is required, its default and its limits. */
  notes: string;
  description: string;
}

function first(forms: JsonObject[], key: string): Json | undefined {
  return forms.find((form) => form[key] !== undefined)?.[key];
}

function typeText(forms: JsonObject[], root: JsonObject, level = 0): string {
  const names = forms.flatMap((form) => {
    if (choicesOf(form).length > 0) return choicesOf(form).map((choice) => JSON.stringify(choice));
    return typesOf(form).map((type) => {
      if (type !== "array" || !isRecord(form["items"]) || level === MAX_LEVELS) return type;
      const item = typeText(formsOf(form["items"], root), root, level + 1);
      return `array of ${item.includes(" or ") ? `(${item})` : item}`;
    });
  });
  return [...new Set(names)].join(" or ") || "any";
}

function helpFor(name: string, forms: JsonObject[], isRequired: boolean, root: JsonObject): ArgHelp {
  const [preset, description] = [first(forms, "default"), first(forms, "description") ?? first(forms, "title")];
  const limits = Object.entries(LIMITS).flatMap(([key, words]) => {
    const limit = first(forms, key);
    return typeof limit === "number" || typeof limit === "string" ? `${words} ${limit}` : [];
  });
  const presence = preset === undefined ? (isRequired ? ["required"] : []) : [`default ${JSON.stringify(preset)}`];
  const type = typeText(forms, root);
  return {
    name,
    // For an arg that may be left out, that it may be null too is not worth the space.
    type: isRequired ? type : type.replace(/ or null(?= or |$)/, ""),
    notes: [...presence, ...limits].join(", "),
    description: typeof description === "string" ? description : "",
  };
}

/** The properties of the forms that are objects. One is required if all of those forms require it. */
function fieldsOf(forms: JsonObject[], root: JsonObject): { key: string; forms: JsonObject[]; isRequired: boolean }[] {
  const objects = forms.filter((form) => typesOf(form).includes("object"));
  const keys = objects.flatMap((form) => [...Object.keys(propertiesOf(form)), ...listAt(form, "required")]);
  return [...new Set(keys.filter((key) => typeof key === "string"))].map((key) => ({
    key,
    forms: objects.map(propertiesOf).flatMap((known) => (Object.hasOwn(known, key) ? formsOf(known[key], root) : [])),
    isRequired: objects.every((form) => listAt(form, "required").includes(key)),
  }));
}

function helpInside(name: string, forms: JsonObject[], root: JsonObject, level: number): ArgHelp[] {
  if (level === MAX_LEVELS) return [];
  const items = forms.flatMap((form) => (isRecord(form["items"]) ? formsOf(form["items"], root) : []));
  const holders = [
    { prefix: name && `${name}.`, holder: forms },
    { prefix: `${name}[].`, holder: items },
  ];
  return holders.flatMap(({ prefix, holder }) =>
    fieldsOf(holder, root).flatMap((field) => [
      helpFor(prefix + field.key, field.forms, field.isRequired, root),
      ...helpInside(prefix + field.key, field.forms, root, level + 1),
    ]),
  );
}

/** One entry for each property. The args as a whole come first, unless they are just an object with those properties. */
export function argsHelp(schema: JsonObject): ArgHelp[] {
  const forms = formsOf(schema, schema);
  const types = forms.flatMap(typesOf);
  const fields = helpInside("", forms, schema, 0);
  const isRequired = types.length > 0 && !types.includes("object") && !types.includes("null");
  const whole = helpFor("args", forms, isRequired, schema);
  const isPlain = whole.type === "object" && !whole.notes && !whole.description && fields.length > 0;
  return isPlain ? fields : [whole, ...fields];
}

function sampleOf(name: string, forms: JsonObject[], root: JsonObject, level: number): Json {
  const [form = {}] = forms;
  const [given] = [
    ...forms.flatMap((one) => listAt(one, "examples")),
    first(forms, "default"),
    choicesOf(form)[0],
  ].filter((value) => value !== undefined);
  if (given !== undefined) return given;
  const [type] = typesOf(form);
  const isDeep = level === MAX_LEVELS;
  if (type === "array") return isDeep ? [] : [sampleOf(name, formsOf(form["items"], root), root, level + 1)];
  if (type === "object") {
    const fields = isDeep ? [] : fieldsOf([form], root);
    const required = fields.filter(({ isRequired }) => isRequired);
    const shown = required.length > 0 ? required : fields.slice(0, 1);
    return Object.fromEntries(shown.map((field) => [field.key, sampleOf(field.key, field.forms, root, level + 1)]));
  }
  if (type === "number" || type === "integer") {
    const { minimum, exclusiveMinimum: above, maximum } = form;
    return minimum ?? (typeof above === "number" ? above + 1 : typeof maximum === "number" ? Math.min(1, maximum) : 1);
  }
  return type === "boolean" ? true : type === "null" ? null : `<${name}>`;
}

/** Values for `--args`: the schema's `examples`, or else one that is made up, with placeholders such as `<dir>`. */
export function argsExamples(schema: JsonObject): string[] {
  const examples = listAt(schema, "examples");
  return (examples.length > 0 ? examples : [sampleOf("text", formsOf(schema, schema), schema, 0)]).map((value) =>
    typeof value === "string" && tryParseJson(value) === undefined ? value : JSON.stringify(value),
  );
}
