import { Plus } from "lucide-react";
import { useState } from "react";
import { refresh, useList } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { t } from "../i18n";
import { DAY_MS, moment } from "../i18n/format";
import { Badge, Button, CopyField, Field } from "../ui/basics";
import { Dialog, FormDialog } from "../ui/Dialog";
import { useNow } from "../ui/hooks";
import { Loaded } from "../ui/requests";
import { Heading, Table } from "./layout";

type Key = Schemas["Key"];

const ROLES = ["user", "service", "staff", "admin"] as const;
const LIFETIMES = [30, 90, 365];

export function Keys({ tenant_id }: { tenant_id: string }) {
  const [isCreating, setCreating] = useState(false);
  const [secret, setSecret] = useState<string>();
  const [doomed, setDoomed] = useState<Key>();
  const now = useNow();
  const keys = useList(["keys", tenant_id], (paging) =>
    answer(api.GET("/v1/admin/keys", { params: { query: { ...paging, tenant_id } } })),
  );
  const stateOf = (key: Key) =>
    key.revoked_at ? "revoked" : Date.parse(key.expires_at ?? "") < now ? "expired" : "active";

  async function create(field: (name: string) => string) {
    const expires_at = field("days") ? new Date(now + Number(field("days")) * DAY_MS).toISOString() : undefined;
    const body = {
      tenant_id,
      user: field("user"),
      role: field("role") as Key["role"],
      label: field("label"),
      expires_at,
    };
    const { key } = await answer(api.POST("/v1/admin/keys", { body }));
    await refresh("keys");
    setSecret(key);
  }

  async function revoke({ id }: Key) {
    await answer(api.DELETE("/v1/admin/keys/{key_id}", { params: { path: { key_id: id } } }));
    await refresh("keys");
  }

  return (
    <>
      <Heading title={t("keys.title")}>
        <Button className="primary" onClick={() => setCreating(true)}>
          <Plus /> {t("keys.new")}
        </Button>
      </Heading>
      <Loaded query={keys}>
        {(rows) => (
          <Table
            label={t("keys.title")}
            rows={rows}
            columns={[
              { title: t("console.user"), cell: (key) => key.user },
              { title: t("keys.label"), cell: (key) => key.label },
              { title: t("keys.role"), cell: (key) => <code>{key.role}</code> },
              {
                title: t("console.status"),
                cell: (key) => (
                  <Badge tone={stateOf(key) === "active" ? "good" : "neutral"}>{t(`keys.${stateOf(key)}`)}</Badge>
                ),
              },
              { title: t("keys.created"), cell: (key) => moment(key.created_at) },
              { title: t("keys.expires"), cell: (key) => moment(key.expires_at) || t("keys.never") },
              {
                title: "",
                isFigure: true,
                cell: (key) =>
                  stateOf(key) === "active" && (
                    <Button className="slim" onClick={() => setDoomed(key)}>
                      {t("keys.revoke")}
                    </Button>
                  ),
              },
            ]}
          />
        )}
      </Loaded>
      {isCreating && (
        <FormDialog
          title={t("keys.new")}
          action={t("keys.create")}
          onSubmit={create}
          onClose={() => setCreating(false)}
        >
          <Field label={t("console.user")}>
            <input className="input" name="user" required />
          </Field>
          <Field label={t("keys.label")}>
            <input className="input" name="label" />
          </Field>
          <Field label={t("keys.role")}>
            <select className="input" name="role">
              {ROLES.map((role) => (
                <option key={role} value={role}>
                  {role}: {t(`keys.roles.${role}`)}
                </option>
              ))}
            </select>
          </Field>
          <Field label={t("keys.expires")}>
            <select className="input" name="days" defaultValue={90}>
              {LIFETIMES.map((count) => (
                <option key={count} value={count}>
                  {t("keys.inDays", { count })}
                </option>
              ))}
              <option value="">{t("keys.never")}</option>
            </select>
          </Field>
        </FormDialog>
      )}
      {secret && !isCreating && (
        <Dialog title={t("keys.ready")} onClose={() => setSecret(undefined)}>
          <p className="muted">{t("keys.once")}</p>
          <CopyField label={t("keys.key")} value={secret} />
          <div className="actions">
            <Button className="primary" onClick={() => setSecret(undefined)}>
              {t("common.done")}
            </Button>
          </div>
        </Dialog>
      )}
      {doomed && (
        <FormDialog
          title={t("keys.revokeTitle")}
          action={t("keys.revoke")}
          isDangerous
          onSubmit={() => revoke(doomed)}
          onClose={() => setDoomed(undefined)}
        >
          <p>{t("keys.revokeText", { user: doomed.user })}</p>
        </FormDialog>
      )}
    </>
  );
}
