import { FileText } from "lucide-react";
import type { Schemas } from "../api/client";
import { t } from "../i18n";

export function Attachments({ conversationId, message }: { conversationId: string; message: Schemas["Message"] }) {
  if (message.attachments.length === 0) return null;
  return (
    <ul className="bare row wrap attachments">
      {message.attachments.map(({ name, media_type }, index) => {
        const url = `/v1/conversations/${conversationId}/messages/${message.id}/attachments/${index}`;
        return (
          <li key={index}>
            {media_type.startsWith("image/") ? (
              <a href={url} target="_blank">
                <img src={url} alt={name || t("chat.image")} loading="lazy" />
              </a>
            ) : (
              // The server gives back only images and PDFs.
              <a className="file" href={media_type === "application/pdf" ? url : undefined} download={name}>
                <FileText /> <span className="clip">{name}</span>
              </a>
            )}
          </li>
        );
      })}
    </ul>
  );
}
