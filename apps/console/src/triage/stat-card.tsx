import type { VNode } from 'preact';

interface Props {
  title: string;
  value: string;
  /** Makes the whole card a link. */
  href?: string;
  /** Colours the value. */
  tone?: string;
  hint?: string;
}

export function StatCard({ title, value, href, tone, hint }: Props): VNode {
  const Element = href ? 'a' : 'div';
  return (
    <Element class="card stat-card" href={href} data-tone={tone}>
      <span>{title}</span> <strong>{value}</strong> {hint && <small>{hint}</small>}
    </Element>
  );
}
