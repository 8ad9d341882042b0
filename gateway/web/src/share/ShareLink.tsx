import { useMutation } from "@tanstack/react-query";
import { ExternalLink, Trash2 } from "lucide-react";
import { refresh } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { t } from "../i18n";
import { moment } from "../i18n/format";
import { CopyField, IconButton, IconLink } from "../ui/basics";
import { Failure } from "../ui/requests";

export function ShareLink({ share: { slug, url, title, kind, created_at } }: { share: Schemas["Share"] }) {
  const revoke = useMutation({
    mutationFn: () => answer(api.DELETE("/v1/shares/{slug}", { params: { path: { slug } } })),
    onSuccess: () => refresh("shares"),
  });
  return (
    <div className="field">
      <span className="muted small">
        {[title, t(`share.kinds.${kind}`), moment(created_at)].filter(Boolean).join(" · ")}
      </span>
      <CopyField label={t("share.link")} value={url}>
        <IconLink className="quiet slim" icon={ExternalLink} label={t("share.open")} href={url} target="_blank" />
        <IconButton className="quiet slim" icon={Trash2} label={t("share.revoke")} onClick={() => revoke.mutate()} />
      </CopyField>
      <Failure error={revoke.error} />
    </div>
  );
}
