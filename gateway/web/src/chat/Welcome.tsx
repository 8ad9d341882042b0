import { Sparkles, SquareSlash } from "lucide-react";
import { useState } from "react";
import { t, words } from "../i18n";
import { TopBar } from "../shell/TopBar";
import { Logo, Notice } from "../ui/basics";
import { Failure } from "../ui/requests";
import { useAgents, useCommands } from "./agents";
import { Composer, focusComposer } from "./Composer";
import { BLANK, useDraft } from "./draft";
import { useSend } from "./send";

const MAX_SUGGESTIONS = 4;

export function Welcome() {
  const agents = useAgents();
  const [chosen, setChosen] = useState<string>();
  const agent =
    agents.data?.find(({ name, is_default }) => (chosen ? name === chosen : is_default)) ?? agents.data?.[0];
  const [draft, setDraft] = useDraft("new");
  const send = useSend();
  const opening = Object.entries(words.openings).find(([name]) => name === agent?.name)?.[1];
  const prompts = opening?.prompts ?? [];
  const commands = useCommands(agent?.name).slice(0, MAX_SUGGESTIONS - prompts.length);

  function start(input: string) {
    void import("./Chat");
    // A callback of `mutate` would be lost with this screen, and the draft would come back.
    send.mutateAsync({ input, files: draft.files, agent: agent?.name }).then(() => setDraft(BLANK), focusComposer);
  }

  return (
    <>
      <TopBar />
      <div className="scroller welcome">
        {!agents.isPending && (
          <div className="column stack">
            <header className="stack">
              <Logo size={44} />
              <h1>{opening?.title ?? t("welcome.title")}</h1>
              <p className="muted">{opening?.text ?? agent?.description}</p>
            </header>
            {agents.data?.length === 0 && <Notice tone="warn">{t("welcome.noAgent")}</Notice>}
            <Failure error={send.error ?? agents.error} />
            <Composer
              draft={draft}
              onChange={setDraft}
              agent={agent?.name}
              onAgent={setChosen}
              isSending={send.isPending}
              onSend={() => start(draft.text)}
            />
            <div className="suggestions" role="group" aria-label={t("welcome.suggestions")}>
              {prompts.map(({ label, text }) => (
                <button key={label} className="card" disabled={send.isPending} onClick={() => start(text)}>
                  <span className="row">
                    <Sparkles /> {label}
                  </span>
                  <span className="muted small">{text}</span>
                </button>
              ))}
              {commands.map(({ name, description }) => (
                <button
                  key={name}
                  className="card"
                  onClick={() => {
                    setDraft({ ...draft, text: `/${name} ` });
                    focusComposer();
                  }}
                >
                  <span className="row">
                    <SquareSlash /> {name}
                  </span>
                  <span className="muted small">{description}</span>
                </button>
              ))}
            </div>
          </div>
        )}
      </div>
    </>
  );
}
