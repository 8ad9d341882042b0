import type { ComponentProps } from "react";

/** The address, if it is one that is safe to offer as a link. */
export function safeUrl(address: string | undefined) {
  try {
    const url = new URL(address ?? "");
    return ["http:", "https:", "mailto:", "tel:"].includes(url.protocol) ? url : undefined;
  } catch {
    return undefined;
  }
}

export function OutsideLink({ url, ...props }: ComponentProps<"a"> & { url: URL }) {
  return <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer nofollow" {...props} />;
}
