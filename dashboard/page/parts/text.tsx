import { Check, Copy } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { ErrorBoundary } from "./error-boundary.js";

/** The parser would freeze the page for seconds on a longer text. */
const MARKDOWN_CHARS = 100_000;

function Link({ href, children }: { href?: string; children?: ReactNode }): ReactNode {
  // Any other address would lead into the dashboard, or to a file.
  if (!/^https?:\/\//i.test(href ?? "")) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: Link,
  img: ({ src, alt }) => <Link href={src}>[image: {alt || src}]</Link>,
  // The page has the first two levels.
  h1: "h3",
  h2: "h4",
  h3: "h5",
  h4: "h6",
  h5: "h6",
};

/** HTML in the text is shown as text, and an image as a link to it. */
export const Markdown = memo(({ text }: { text: string }): ReactNode => {
  const plain = <pre>{text}</pre>;
  if (text.length > MARKDOWN_CHARS) return plain;
  return (
    <ErrorBoundary fallback={plain}>
      <div className="markdown">
        <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </div>
    </ErrorBoundary>
  );
});

/** One of stepflow's own messages, which put commands in backticks. */
export function Prose({ text }: { text: string }): ReactNode {
  return text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 === 1 ? <code key={at}>{piece}</code> : piece));
}

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <button
      type="button"
      className="quiet"
      aria-label={label}
      title={label}
      onClick={copy}
      onBlur={() => setCopied(false)}
    >
      {isCopied ? <Check /> : <Copy />}
    </button>
  );
}

export function Command({ text }: { text: string }): ReactNode {
  return (
    <span className="command">
      <code>{text}</code>
      <CopyButton text={text} label="Copy the command" />
    </span>
  );
}
