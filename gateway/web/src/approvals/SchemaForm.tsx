import type { ReactNode } from "react";
import { exactNumber } from "../api/json";
import { t } from "../i18n";
import { spelledOut } from "../i18n/format";
import { Field } from "../ui/basics";

/** The part of JSON Schema that MCP allows in a form: flat fields of text, numbers, truth values and choices. */
interface Property {
  type?: string;
  title?: string;
  description?: string;
  format?: string;
  default?: string | number | bigint | boolean | string[];
  minimum?: number | bigint;
  maximum?: number | bigint;
  minLength?: number;
  maxLength?: number;
  enum?: string[];
  enumNames?: string[];
  oneOf?: Choice[];
  anyOf?: Choice[];
  items?: Property;
}

interface Choice {
  const: string;
  title?: string;
}

const INPUT_TYPES: Record<string, string> = { email: "email", uri: "url", date: "date", "date-time": "datetime-local" };

const isNumeric = ({ type }: Property) => type === "number" || type === "integer";

function choicesOf(property: Property = {}): Choice[] | undefined {
  const named = property.enum?.map((value, index) => ({ const: value, title: property.enumNames?.[index] }));
  return named ?? property.oneOf ?? property.anyOf;
}

function valueOf(form: FormData, name: string, property: Property) {
  if (property.type === "boolean") return form.has(name);
  if (property.type === "array") return form.has(name) ? form.getAll(name) : undefined;
  const text = form.get(name) as string;
  if (text === "") return undefined;
  if (isNumeric(property)) return exactNumber(text);
  return property.format === "date-time" ? new Date(text).toISOString() : text;
}

/** An input for a time takes the reader's own clock, with no zone. Swedish writes it in the right order. */
const localTime = (time: string) => new Date(time).toLocaleString("sv").replace(" ", "T");

function refuseRounding({ currentTarget: input }: { currentTarget: HTMLInputElement }) {
  input.setCustomValidity(input.value && exactNumber(input.value) === undefined ? t("input.tooManyDigits") : "");
}

interface SchemaFormProps {
  schema: unknown;
  onSubmit: (content: Record<string, unknown>) => void;
  /** The buttons. */
  children: ReactNode;
}

export function SchemaForm({ schema, onSubmit, children }: SchemaFormProps) {
  const { properties = {}, required = [] } = (schema ?? {}) as {
    properties?: Record<string, Property>;
    required?: string[];
  };
  const fields = Object.entries(properties);
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        onSubmit(Object.fromEntries(fields.map(([name, property]) => [name, valueOf(form, name, property)])));
      }}
    >
      {fields.map(([name, property]) => (
        <Control key={name} name={name} property={property} required={required.includes(name)} />
      ))}
      <div className="row wrap">{children}</div>
    </form>
  );
}

function Control({ name, property, required }: { name: string; property: Property; required: boolean }) {
  const { type, title = spelledOut(name), description, default: initial } = property;
  if (type === "boolean") {
    return (
      <label className="row">
        <input type="checkbox" name={name} defaultChecked={initial === true} />
        <span>
          {title} <span className="muted small">{description}</span>
        </span>
      </label>
    );
  }
  if (type === "array") {
    return (
      <fieldset className="field">
        <legend>{title}</legend>
        {choicesOf(property.items)?.map((choice) => (
          <label key={choice.const} className="row">
            <input
              type="checkbox"
              name={name}
              value={choice.const}
              defaultChecked={Array.isArray(initial) && initial.includes(choice.const)}
            />
            {choice.title ?? choice.const}
          </label>
        ))}
        <span className="muted small">{description}</span>
      </fieldset>
    );
  }
  const choices = choicesOf(property);
  const common = {
    className: "input",
    name,
    required,
    defaultValue: initial && property.format === "date-time" ? localTime(String(initial)) : initial?.toString(),
  };
  return (
    <Field label={required ? `${title} *` : title} hint={description}>
      {choices ? (
        <select {...common}>
          <option value="" />
          {choices.map((choice) => (
            <option key={choice.const} value={choice.const}>
              {choice.title ?? choice.const}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...common}
          type={isNumeric(property) ? "number" : INPUT_TYPES[property.format ?? ""]}
          step={type === "number" ? "any" : undefined}
          onInput={isNumeric(property) ? refuseRounding : undefined}
          min={property.minimum?.toString()}
          max={property.maximum?.toString()}
          minLength={property.minLength}
          maxLength={property.maxLength}
        />
      )}
    </Field>
  );
}
