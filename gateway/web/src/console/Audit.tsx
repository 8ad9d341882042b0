import { useState } from "react";
import { Link } from "wouter";
import { refresh, useList } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { moment, toolName, toolServer } from "../i18n/format";
import { Badge, Button, Field } from "../ui/basics";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Fields } from "../ui/Fields";
import { useSettled } from "../ui/hooks";
import { Loaded } from "../ui/requests";
import { CALL_TONES } from "../ui/tones";
import { Heading, StatusChoice, Table } from "./layout";

type Call = Schemas["AuditedCall"];

const STATUSES = Object.keys(CALL_TONES) as Schemas["CallStatus"][];

export function Audit() {
  const nameOf = useNames();
  const [status, setStatus] = useState<Schemas["CallStatus"]>();
  const [typed, setTyped] = useState("");
  const [opened, setOpened] = useState<Call>();
  const user = useSettled(typed.trim()) || undefined;
  const calls = useList(["calls", status, user], (paging) =>
    answer(api.GET("/v1/calls", { params: { query: { ...paging, status, user } } })),
  );
  return (
    <>
      <Heading title={t("audit.title")}>
        <input
          className="input"
          type="search"
          size={14}
          aria-label={t("console.user")}
          placeholder={t("console.user")}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <StatusChoice value={status} options={STATUSES} onChange={setStatus} />
      </Heading>
      <p className="muted small">{t("audit.text")}</p>
      <Loaded query={calls}>
        {(rows) => (
          <Table
            label={t("audit.title")}
            rows={rows}
            columns={[
              {
                title: t("console.time"),
                cell: (call) => <Link href={`/console/runs/${call.run_id}`}>{moment(call.created_at)}</Link>,
              },
              { title: t("console.user"), cell: (call) => nameOf(call.user) },
              {
                title: t("audit.tool"),
                cell: (call) => (
                  <>
                    {toolName(call.tool)} <span className="muted">{toolServer(call.tool)}</span>
                  </>
                ),
              },
              {
                title: t("audit.decision"),
                cell: (call) => (
                  <>
                    {t(`audit.verdicts.${call.decision}`)}{" "}
                    <span className="muted">{call.decider && nameOf(call.decider)}</span>
                  </>
                ),
              },
              {
                title: t("console.status"),
                cell: ({ status }) => (
                  <Badge tone={status && CALL_TONES[status]}>{t(`statuses.${status ?? "running"}`)}</Badge>
                ),
              },
              {
                title: "",
                isFigure: true,
                cell: (call) => (
                  <Button className="slim" onClick={() => setOpened(call)}>
                    {t(call.status === "unknown" ? "audit.resolve" : "audit.details")}
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
      {opened && <Details call={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function Details({ call, onClose }: { call: Call; onClose: () => void }) {
  const { run_id, call_id, tool, input, text, resolved_by, note } = call;
  const nameOf = useNames();
  const facts = (
    <>
      <Fields value={input} />
      <h3>{t("call.result")}</h3>
      <p className="small">{text}</p>
      {resolved_by && (
        <p className="muted small">
          {t("audit.resolvedBy", { user: nameOf(resolved_by) })} {note}
        </p>
      )}
    </>
  );
  if (call.status !== "unknown") {
    return (
      <Dialog title={toolName(tool)} onClose={onClose}>
        {facts}
        <div className="actions">
          <Button onClick={onClose}>{t("common.done")}</Button>
        </div>
      </Dialog>
    );
  }
  async function resolve(field: (name: string) => string) {
    const body = { status: field("status") as "ok" | "error", note: field("note") };
    await answer(
      api.POST("/v1/runs/{run_id}/calls/{call_id}/resolve", { params: { path: { run_id, call_id } }, body }),
    );
    await refresh("calls");
  }
  return (
    <FormDialog title={toolName(tool)} action={t("common.save")} onSubmit={resolve} onClose={onClose}>
      {facts}
      <fieldset className="field">
        <legend>{t("audit.outcome")}</legend>
        <label className="row">
          <input type="radio" name="status" value="ok" required /> {t("audit.tookEffect")}
        </label>
        <label className="row">
          <input type="radio" name="status" value="error" /> {t("audit.noEffect")}
        </label>
      </fieldset>
      <Field label={t("console.note")}>
        <input className="input" name="note" />
      </Field>
    </FormDialog>
  );
}
