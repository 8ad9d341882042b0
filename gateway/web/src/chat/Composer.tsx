import "./composer.css";

import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { useRef, useState, type KeyboardEvent } from "react";
import { t } from "../i18n";
import { spelledOut } from "../i18n/format";
import { IconButton, Spinner } from "../ui/basics";
import { useMedia } from "../ui/hooks";
import { useAgents, useCommands } from "./agents";
import type { Draft } from "./draft";

export const focusComposer = () => document.getElementById("composer")?.focus();

interface ComposerProps {
  draft: Draft;
  onChange: (draft: Draft) => void;
  agent: string | undefined;
  onAgent: (agent: string) => void;
  isSending: boolean;
  onSend: () => void;
  /** Given while there is a run to stop. */
  onStop?: () => void;
}

export function Composer({ draft, onChange, agent, onAgent, isSending, onSend, onStop }: ComposerProps) {
  const { data: agents = [] } = useAgents();
  const picker = useRef<HTMLInputElement>(null);
  const hasKeyboard = useMedia("(pointer: fine)");
  const menu = useCommandMenu(agent, draft.text, (text) => onChange({ ...draft, text }));
  const canSend = draft.text.trim() !== "" && !isSending;

  function attach(files: FileList | null, event?: { preventDefault: () => void }) {
    if (!files?.length) return;
    event?.preventDefault();
    onChange({ ...draft, files: [...draft.files, ...files] });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.nativeEvent.isComposing || menu.takes(event)) return;
    if (event.key === "Enter" && !event.shiftKey && hasKeyboard) {
      event.preventDefault();
      if (canSend) onSend();
    }
  }

  return (
    <div
      className="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event.dataTransfer.files, event)}
    >
      {menu.list}
      {draft.files.length > 0 && (
        <ul className="bare row wrap" aria-label={t("composer.files")}>
          {draft.files.map((file, index) => (
            <li key={index} className="file">
              <span className="clip">{file.name}</span>
              <IconButton
                className="quiet slim"
                icon={X}
                label={t("composer.remove", { name: file.name })}
                onClick={() => onChange({ ...draft, files: draft.files.toSpliced(index, 1) })}
              />
            </li>
          ))}
        </ul>
      )}
      <textarea
        id="composer"
        rows={1}
        autoFocus={hasKeyboard}
        readOnly={isSending}
        aria-label={t("composer.label")}
        placeholder={t(menu.hasCommands ? "composer.hintWithCommands" : "composer.hint")}
        value={draft.text}
        onChange={(event) => onChange({ ...draft, text: event.target.value })}
        onKeyDown={onKeyDown}
        // Office programs put a picture of copied text beside it.
        onPaste={(event) => event.clipboardData.getData("text") || attach(event.clipboardData.files, event)}
        {...menu.fieldProps}
      />
      <div className="row">
        <IconButton icon={Paperclip} label={t("composer.attach")} onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = "";
          }}
        />
        {agents.length > 1 && (
          <select aria-label={t("composer.agent")} value={agent} onChange={(event) => onAgent(event.target.value)}>
            {agents.map(({ name, description }) => (
              <option key={name} value={name} title={description}>
                {spelledOut(name)}
              </option>
            ))}
          </select>
        )}
        <span className="grow" />
        {isSending && <Spinner />}
        {onStop && <IconButton className="round stop" icon={Square} label={t("composer.stop")} onClick={onStop} />}
        {(!onStop || canSend) && (
          <IconButton
            className="round primary"
            icon={ArrowUp}
            label={t("composer.send")}
            disabled={!canSend}
            onClick={onSend}
          />
        )}
      </div>
    </div>
  );
}

/** The slash commands that fit what is typed. The keyboard stays in the text field while it moves among them. */
function useCommandMenu(agent: string | undefined, text: string, onPick: (text: string) => void) {
  const commands = useCommands(agent);
  const [cursor, setCursor] = useState({ text, index: 0, isClosed: false });
  const { index, isClosed } = cursor.text === text ? cursor : { index: 0, isClosed: false };
  const typed = isClosed ? undefined : /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase();
  const matches =
    typed === undefined ? [] : commands.filter(({ name }) => name.toLowerCase().includes(typed)).slice(0, 6);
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
    <ul id="commands" className="menu" role="listbox" aria-label={t("composer.commands")}>
      {matches.map(({ name, argument_hint, description }, at) => (
        <li
          key={name}
          id={`command-${at}`}
          className="menu-item"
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
