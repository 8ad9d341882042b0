import { Ellipsis, Pencil, Search, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useRoute } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { queryClient, refresh, useList } from "../api/cache";
import { answer, api, type Paging, type Schemas } from "../api/client";
import { t } from "../i18n";
import { DAY_MS } from "../i18n/format";
import { Field, IconButton, Spinner } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { useNow, useSettled } from "../ui/hooks";
import { Menu } from "../ui/Menu";
import { Loaded } from "../ui/requests";

type Conversation = Schemas["Conversation"];

function ageOf({ updated_at = "" }: Conversation, now: number) {
  const sinceMidnight = Date.parse(updated_at) - new Date(now).setHours(0, 0, 0, 0);
  return t(sinceMidnight >= 0 ? "nav.today" : sinceMidnight >= -6 * DAY_MS ? "nav.week" : "nav.earlier");
}

export function Conversations() {
  const [typed, setTyped] = useState("");
  const q = useSettled(typed.trim()) || undefined;
  const now = useNow();
  const [isIndexing, setIndexing] = useState(false);
  const isPartial = isIndexing && q !== undefined;
  async function read(paging: Paging) {
    const page = await answer(api.GET("/v1/conversations", { params: { query: { ...paging, q } } }));
    if (q) setIndexing(page.indexing ?? false);
    return page;
  }
  const list = useList(["conversations", q], read, isPartial && 1500);
  return (
    <>
      <label className="search">
        <Search />
        <input
          className="input"
          type="search"
          aria-label={t("nav.search")}
          placeholder={t("nav.search")}
          maxLength={200}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
      <div className="conversations stack">
        {isPartial && (
          <p className="nav-label row" role="status">
            <Spinner /> {t("nav.indexing")}
          </p>
        )}
        <Loaded query={list}>
          {(items) =>
            items.length === 0
              ? !isPartial && (
                  <p className="nav-label" role="status">
                    {t(q ? "nav.noMatch" : "nav.none")}
                  </p>
                )
              : [...Map.groupBy(items, (item) => ageOf(item, now))].map(([age, group]) => (
                  <div key={age}>
                    <p className="nav-label">{age}</p>
                    <ul className="bare" aria-label={age}>
                      {group.map((item) => (
                        <Item key={item.id} conversation={item} />
                      ))}
                    </ul>
                  </div>
                ))
          }
        </Loaded>
      </div>
    </>
  );
}

function Item({ conversation: { id, title } }: { conversation: Conversation }) {
  const [isCurrent] = useRoute(`/c/${id}`);
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const close = () => setDialog(undefined);
  const params = { path: { conversation_id: id } };
  const name = title || t("chat.untitled");

  async function rename(title: string) {
    await answer(api.PATCH("/v1/conversations/{conversation_id}", { params, body: { title } }));
    await Promise.all([refresh("conversations"), refresh("conversation", id)]);
  }

  async function erase() {
    await answer(api.DELETE("/v1/conversations/{conversation_id}", { params }));
    if (isCurrent) navigate("/");
    queryClient.removeQueries({ queryKey: ["conversation", id] });
    await refresh("conversations");
  }

  return (
    <li>
      <Link className="nav-item" href={`/c/${id}`} title={name} aria-current={isCurrent && "page"}>
        <span className="clip">{name}</span>
      </Link>
      <Menu
        trigger={<IconButton className="quiet slim" icon={Ellipsis} label={t("nav.options", { name })} />}
        entries={[
          { icon: Pencil, label: t("nav.rename"), onClick: () => setDialog("rename") },
          { icon: Trash2, label: t("nav.delete"), onClick: () => setDialog("delete") },
        ]}
      />
      {dialog === "rename" && (
        <FormDialog
          title={t("nav.rename")}
          action={t("common.save")}
          onSubmit={(field) => rename(field("title"))}
          onClose={close}
        >
          <Field label={t("nav.name")}>
            <input className="input" name="title" required defaultValue={title} />
          </Field>
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog title={t("nav.deleteTitle")} action={t("nav.delete")} isDangerous onSubmit={erase} onClose={close}>
          <p>{t("nav.deleteText", { name })}</p>
        </FormDialog>
      )}
    </li>
  );
}
