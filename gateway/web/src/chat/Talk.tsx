import { useMutation } from "@tanstack/react-query";
import { ArrowDown } from "lucide-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { useStickToBottom } from "use-stick-to-bottom";
import type { Schemas } from "../api/client";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { Button, IconButton, Notice } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { useStable } from "../ui/hooks";
import { Failure } from "../ui/requests";
import { Composer, focusComposer } from "./Composer";
import type { Thread } from "./conversation";
import { BLANK, useDraft } from "./draft";
import { ExchangeView, type Action } from "./Exchange";
import { filesOf, useCancel, useSend, type Outgoing } from "./send";

/** How many exchanges are drawn at first, and with each step back. A long history costs nothing until it is read. */
const WINDOW = 25;

interface TalkProps {
  thread: Thread;
  isOwn: boolean;
  onShow: (messageId: string) => void;
}

/** The transcript, and the means to add to it. */
export function Talk({ thread: { conversation, exchanges, activeRuns }, isOwn, onShow }: TalkProps) {
  const nameOf = useNames();
  const { scrollRef, contentRef, isNearBottom, scrollToBottom, stopScroll } = useStickToBottom({
    initial: "instant",
    resize: "instant",
  });
  const [hidden, setHidden] = useState(Math.max(0, exchanges.length - WINDOW));
  const [draft, setDraft] = useDraft(conversation.id);
  const [agent, setAgent] = useState(conversation.agent);
  const [isWarning, setWarning] = useState(false);
  const send = useSend(conversation.id);
  const cancel = useCancel(conversation.id);
  const isWaiting = activeRuns.some((run) => run.status === "waiting");

  function showEarlier() {
    const top = contentRef.current?.querySelector(".exchange");
    stopScroll();
    flushSync(() => setHidden(Math.max(0, hidden - WINDOW)));
    top?.scrollIntoView({ block: "center" });
  }

  function post(outgoing: Outgoing, onSent?: () => void) {
    void scrollToBottom("instant");
    send.mutateAsync({ agent, ...outgoing }).then(onSent, focusComposer);
  }
  const postDraft = () =>
    post({ input: draft.text, files: draft.files, replacing: draft.replacing }, () => setDraft(BLANK));

  const redo = useMutation({
    async mutationFn({ question, isEdit }: { question: Schemas["Message"]; isEdit: boolean }) {
      const files = await filesOf(conversation.id, question);
      if (isEdit) {
        setDraft({ text: question.text, files, replacing: question.id });
        focusComposer();
      } else {
        post({ input: question.text, files, replacing: question.id });
      }
    },
  });

  const act = useStable((action: Action) => {
    if (action.type === "show") return onShow(action.messageId);
    if (send.isPending) return;
    if (action.type === "send") return post({ input: action.input });
    const index = exchanges.findIndex(({ id }) => id === action.exchangeId);
    const question = exchanges.slice(0, index + 1).findLast((exchange) => exchange.question)?.question;
    if (question) redo.mutate({ question, isEdit: action.type === "edit" });
  });

  return (
    <>
      {/* A row that is opened must stay in view, and not be pushed up by its own content. */}
      <div
        className="scroller"
        ref={scrollRef}
        onClick={({ target }) => (target as Element).closest("summary") && stopScroll()}
      >
        <div className="column transcript" ref={contentRef}>
          {hidden > 0 && (
            <Button className="quiet" onClick={showEarlier}>
              {t("chat.earlier")}
            </Button>
          )}
          {exchanges.slice(hidden).map((exchange) => (
            <ExchangeView
              key={exchange.id}
              conversationId={conversation.id}
              exchange={exchange}
              isLast={exchange === exchanges.at(-1)}
              isBehind={activeRuns.findIndex(({ id }) => id === exchange.id) > 0}
              isOwn={isOwn}
              act={act}
            />
          ))}
        </div>
      </div>
      <div className="column stack dock">
        {!isNearBottom && (
          <IconButton
            className="jump"
            icon={ArrowDown}
            label={t("chat.latest")}
            onClick={() => void scrollToBottom("instant")}
          />
        )}
        <Failure error={send.error ?? cancel.error ?? redo.error} />
        {draft.replacing && (
          <Notice
            action={
              <Button className="slim" onClick={() => setDraft(BLANK)}>
                {t("common.cancel")}
              </Button>
            }
          >
            {t("chat.editing")}
          </Notice>
        )}
        {isOwn ? (
          <Composer
            draft={draft}
            onChange={setDraft}
            agent={agent}
            onAgent={setAgent}
            isSending={send.isPending}
            onSend={isWaiting && !draft.replacing ? () => setWarning(true) : postDraft}
            onStop={activeRuns.length > 0 ? () => cancel.mutate(activeRuns, { onSuccess: focusComposer }) : undefined}
          />
        ) : (
          <Notice>{t("chat.readOnly", { user: nameOf(conversation.user) })}</Notice>
        )}
      </div>
      {isWarning && (
        <FormDialog
          title={t("approval.warningTitle")}
          action={t("approval.sendAnyway")}
          refusal={t("approval.keep")}
          onSubmit={postDraft}
          onClose={() => setWarning(false)}
        >
          <p>{t("approval.warning")}</p>
        </FormDialog>
      )}
    </>
  );
}
