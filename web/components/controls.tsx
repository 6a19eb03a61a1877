import { type LucideIcon, Search, X } from 'lucide-react';
import { type ComponentProps, type ReactNode, useId } from 'react';
import { useDraft } from '../lib/hooks.ts';
import { changeTyped, useParameter } from '../lib/location.ts';

export type Option<Value extends string = string> = readonly [value: Value, text: string];

interface IconButtonProps extends ComponentProps<'button'> {
  icon: LucideIcon;
  label: string;
}

export function IconButton({ icon: Icon, label, className = '', ...rest }: IconButtonProps): ReactNode {
  return (
    <button type="button" className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

interface ChoiceProps<Value extends string> {
  label: string;
  value: Value;
  options: readonly Option<Value>[];
  onChange(value: Value): void;
}

/** A labelled list. A value from a link that is not among the options is still shown. */
export function Select<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  const id = useId();
  const shown = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  return (
    <div className="select">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value as Value)}>
        {shown.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Segmented<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  return (
    <fieldset className="segmented" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** A filter in force, with a way to remove it. */
export function Chip({ label, value, onRemove }: { label: string; value: string; onRemove(): void }): ReactNode {
  return (
    <span className="chip">
      <span className="muted">{label}</span>
      <span className="whole-name">{value}</span>
      <IconButton icon={X} label={`Remove ${label.toLowerCase()}`} onClick={onRemove} />
    </span>
  );
}

interface SearchFieldProps extends ComponentProps<'input'> {
  label: string;
}

export function SearchField({ label, ...rest }: SearchFieldProps): ReactNode {
  return (
    <label className="search">
      <Search />
      <input type="search" aria-label={label} placeholder={label} spellCheck={false} {...rest} />
    </label>
  );
}

interface SearchBoxProps extends SearchFieldProps {
  parameter: string;
  /** A parameter that typing removes. */
  replaces?: string;
}

/** Text that applies as it is typed, kept in a parameter of the URL. */
export function SearchBox({ parameter, replaces, ...rest }: SearchBoxProps): ReactNode {
  return (
    <SearchField
      value={useParameter(parameter)}
      onChange={(event) => changeTyped(parameter, event.target.value, replaces ? { [replaces]: undefined } : {})}
      {...rest}
    />
  );
}

interface CommitInputProps extends ComponentProps<'input'> {
  value: string;
  onCommit(text: string): void;
}

/** Text that applies on Enter, or on leaving the field. */
export function CommitInput({ value, onCommit, ...rest }: CommitInputProps): ReactNode {
  const [draft, setDraft] = useDraft(value);
  const commit = (): void => {
    if (draft !== value) onCommit(draft.trim());
  };
  return (
    <input
      spellCheck={false}
      value={draft}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === 'Enter' && commit()}
      {...rest}
    />
  );
}
