import { useQuery } from "@tanstack/react-query";
import { Download, Trash2 } from "lucide-react";
import { useState } from "react";
import { queryClient, refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { useMe } from "../api/session";
import { forgetDrafts } from "../chat/draft";
import { t } from "../i18n";
import { Button, Notice } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { Section, Setting } from "./Section";

export function OwnData() {
  const { user } = useMe();
  const params = { path: { user } };
  const [step, setStep] = useState<"asking" | "begun">();
  const { data: erasure } = useQuery({
    queryKey: ["erasure"],
    queryFn: () => answer(api.GET("/v1/users/{user}/erasure", { params })),
    enabled: step === "begun",
    refetchInterval: ({ state }) => !state.data?.done && 2000,
    gcTime: 0,
  });

  async function erase() {
    queryClient.setQueryData(["erasure"], await answer(api.DELETE("/v1/users/{user}/data", { params })));
    forgetDrafts();
    queryClient.removeQueries({ queryKey: ["conversation"] });
    setStep("begun");
    void refresh();
  }

  return (
    <Section title={t("account.data")} text={t("account.dataText")}>
      <Setting icon={Download} tone="good" title={t("account.export")} text={t("account.exportText")}>
        <a className="button" href={`/v1/users/${encodeURIComponent(user)}/data`} download="caravan-export.jsonl">
          {t("account.download")}
        </a>
      </Setting>
      <Setting icon={Trash2} tone="bad" title={t("account.erase")} text={t("account.eraseText")}>
        <Button onClick={() => setStep("asking")}>{t("account.eraseAction")}</Button>
      </Setting>
      {step === "begun" && (
        <Notice tone={erasure?.done ? "good" : "neutral"} role="status">
          {t(erasure?.done ? "account.erased" : "account.erasing")}
        </Notice>
      )}
      {step === "asking" && (
        <FormDialog
          title={t("account.eraseTitle")}
          action={t("account.erase")}
          isDangerous
          onSubmit={erase}
          onClose={() => setStep((step) => (step === "asking" ? undefined : step))}
        >
          <p>{t("account.eraseText")}</p>
          <p className="muted small">{t("account.kept")}</p>
          <label className="row">
            <input type="checkbox" required /> {t("account.understood")}
          </label>
        </FormDialog>
      )}
    </Section>
  );
}
