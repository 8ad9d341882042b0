import { useState, type KeyboardEvent } from "react";
import { t } from "../i18n";
import { useCommands } from "./agents";

const reveal = (option: HTMLElement | null) => option?.scrollIntoView({ block: "nearest" });

/** The slash commands that fit what is typed. The keyboard stays in the text field while it moves among them. */
export function useCommandMenu(agent: string | undefined, text: string, onPick: (text: string) => void) {
  const commands = useCommands(agent);
  const [cursor, setCursor] = useState({ text, index: 0, isClosed: false });
  const { index, isClosed } = cursor.text === text ? cursor : { index: 0, isClosed: false };
  const typed = isClosed ? undefined : /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase();
  const matches = typed === undefined ? [] : commands.filter(({ name }) => name.toLowerCase().includes(typed));
  const current = matches[index];

  function takes(event: KeyboardEvent) {
    if (!current || event.shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: matches.length - 1 }[event.key];
    if (step !== undefined) setCursor({ text, index: (index + step) % matches.length, isClosed: false });
    else if (event.key === "Escape") setCursor({ text, index, isClosed: true });
    else if (event.key === "Enter" || event.key === "Tab") onPick(`/${current.name} `);
    else return false;
    event.preventDefault();
    return true;
  }

  const list = current && (
    <ul id="commands" className="menu" role="listbox" tabIndex={0} aria-label={t("composer.commands")}>
      {matches.map(({ name, argument_hint, description }, at) => (
        <li
          key={name}
          id={`command-${at}`}
          className="menu-item"
          ref={at === index ? reveal : undefined}
          role="option"
          aria-selected={at === index}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => onPick(`/${name} `)}
        >
          <span className="clip">
            <strong>/{name}</strong> <span className="muted">{argument_hint}</span>
          </span>
          <span className="clip muted small">{description}</span>
        </li>
      ))}
    </ul>
  );
  const fieldProps =
    current &&
    ({
      "aria-autocomplete": "list",
      "aria-controls": "commands",
      "aria-activedescendant": `command-${index}`,
    } as const);
  return { list, takes, fieldProps, hasCommands: commands.length > 0 };
}
