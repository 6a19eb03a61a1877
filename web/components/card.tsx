import type { ReactNode } from 'react';

interface CardProps {
  title: string;
  note?: ReactNode;
  actions?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Card({ title, note, actions, className = '', children }: CardProps): ReactNode {
  return (
    <section className={`card ${className}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <span className="note">{note}</span>}
        {actions && <div className="actions">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }): ReactNode {
  return (
    <figure className="figure" aria-label={label}>
      <figcaption>{label}</figcaption>
      <strong>{value}</strong>
      {note && <span className="note">{note}</span>}
    </figure>
  );
}
