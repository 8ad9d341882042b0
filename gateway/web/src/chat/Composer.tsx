import "./composer.css";

import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { useRef, type KeyboardEvent } from "react";
import { t } from "../i18n";
import { spelledOut } from "../i18n/format";
import { IconButton, Spinner } from "../ui/basics";
import { useMedia } from "../ui/hooks";
import { useAgents } from "./agents";
import type { Draft } from "./draft";
import { useCommandMenu } from "./useCommandMenu";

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
