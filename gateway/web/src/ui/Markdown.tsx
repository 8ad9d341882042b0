import "./markdown.css";

import { Image } from "lucide-react";
import { memo } from "react";
import { ErrorBoundary } from "react-error-boundary";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import remarkGfm from "remark-gfm";
import { t } from "../i18n";
import { CopyButton } from "./basics";
import { OutsideLink, safeUrl } from "./links";

const PLUGINS = [[remarkGfm, { singleTilde: false }] as [typeof remarkGfm, object]];

function textOf(node: NonNullable<ExtraProps["node"]>["children"][number] | undefined): string {
  return node?.type === "element" ? node.children.map(textOf).join("") : (node?.value ?? "");
}

// Raw HTML is shown as the text that it is. Nothing here makes the browser fetch anything: an image becomes a link.
const COMPONENTS: Components = {
  a({ href, children }) {
    const url = safeUrl(href);
    return url ? <OutsideLink url={url}>{children}</OutsideLink> : children;
  },
  img({ src, alt }) {
    const url = safeUrl(src);
    if (!url) return alt;
    return (
      <OutsideLink url={url}>
        <Image /> {alt || t("chat.image")} ({url.host})
      </OutsideLink>
    );
  },
  pre: ({ node, children }) => (
    <div className="code">
      <pre tabIndex={0}>{children}</pre>
      <CopyButton text={textOf(node)} />
    </div>
  ),
  table: ({ children }) => (
    <div className="scrolls" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
  // The page's own headings come first.
  h1: "h3",
  h2: "h3",
};

const Block = memo(function Block({ text }: { text: string }) {
  // Text that is nested deeply enough overflows the parser's stack.
  return (
    <ErrorBoundary fallback={<p className="plain">{text}</p>} resetKeys={[text]}>
      <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </ErrorBoundary>
  );
});

/** Cuts where a new block must begin, so that only the last piece of a growing answer is parsed again. */
function pieces(text: string) {
  const found: string[] = [];
  let [start, fence] = [0, ""];
  for (const { 1: marks, index } of text.matchAll(/^ {0,3}(`{3,}|~{3,})|(?<=\n\n)(?=[^\s\d*+-]|\*\*)/gm)) {
    if (marks) {
      fence = !fence ? marks : marks.startsWith(fence) ? "" : fence;
    } else if (!fence) {
      found.push(text.slice(start, index));
      start = index;
    }
  }
  return [...found, text.slice(start)];
}

export default function Markdown({ text, isGrowing = false }: { text: string; isGrowing?: boolean }) {
  return (
    <div className="markdown">
      {(isGrowing ? pieces(text) : [text]).map((piece, index) => (
        <Block key={index} text={piece} />
      ))}
    </div>
  );
}
