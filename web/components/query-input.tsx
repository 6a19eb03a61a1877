import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from 'react';
import { useApi } from '../lib/api.ts';
import { useDraft } from '../lib/hooks.ts';
import { complete, type Slot, slotAt } from '../lib/query-completion.ts';
import { useSelection } from '../lib/use-selection.ts';

const MAX_CHOICES = 50;

function useChoices(slot: Slot | undefined): string[] {
  const { from, to } = useSelection();
  const types = useApi('types', {});
  const wanted = slot?.kind === 'value' ? { name: slot.label, search: slot.prefix, limit: MAX_CHOICES } : { limit: 0 };
  const labels = useApi(
    'labels',
    { query: slot?.context, from, to, ...wanted },
    { enabled: !!slot && slot.kind !== 'type' },
  );
  if (!slot) return [];
  const found = labels.data?.labels ?? [];
  const choices = {
    type: types.data?.types.map((type) => type.name),
    label: labels.isPlaceholderData ? [] : found.map((label) => label.name),
    value: found.find((label) => label.name === slot.label)?.values,
  }[slot.kind];
  return (choices ?? []).filter((choice) => choice.toLowerCase().includes(slot.prefix.toLowerCase()));
}

interface QueryInputProps {
  label?: string;
  value: string;
  onCommit(query: string): void;
}

/** A query's text, completing types, label names and label values at the caret. */
export function QueryInput({ label = 'Query', value, onCommit }: QueryInputProps): ReactNode {
  const listId = useId();
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useDraft(value);
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  const movedCaret = useRef<number>(undefined);
  const slot = caret === undefined ? undefined : slotAt(draft, caret);
  const choices = useChoices(slot);

  useLayoutEffect(() => {
    if (movedCaret.current !== undefined) input.current?.setSelectionRange(movedCaret.current, movedCaret.current);
    movedCaret.current = undefined;
    document.getElementById(`${listId}-${active}`)?.scrollIntoView({ block: 'nearest' });
  });

  function suggestAt(position: number | null | undefined): void {
    setCaret(position ?? undefined);
    setActive(-1);
  }

  function commit(query: string): void {
    suggestAt(undefined);
    if (query !== value) onCommit(query.trim());
  }

  function choose(choice: string): void {
    if (!slot) return;
    const next = complete(draft, slot, choice);
    setDraft(next.query);
    movedCaret.current = next.caret;
    if (slot.kind === 'value') commit(next.query);
    else suggestAt(next.caret);
  }

  function onKeyDown(event: KeyboardEvent<HTMLInputElement>): void {
    const chosen = choices[event.key === 'Tab' && slot?.prefix ? Math.max(0, active) : active];
    if (event.key === 'ArrowDown' && !slot) suggestAt(event.currentTarget.selectionStart);
    else if (event.key === 'ArrowDown') setActive(Math.min(active + 1, choices.length - 1));
    else if (event.key === 'ArrowUp') setActive(Math.max(active - 1, -1));
    else if (event.key === 'Escape' && choices.length > 0) suggestAt(undefined);
    else if ((event.key === 'Enter' || event.key === 'Tab') && chosen !== undefined && chosen !== slot?.prefix)
      choose(chosen);
    else if (event.key === 'Enter') commit(draft);
    else {
      if (/^(ArrowLeft|ArrowRight|Home|End)$/.test(event.key)) suggestAt(undefined);
      return;
    }
    event.preventDefault();
  }

  return (
    <div className="query-input">
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-expanded={choices.length > 0}
        aria-controls={listId}
        aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
        placeholder='cpu{service_name="checkout"}'
        spellCheck={false}
        autoComplete="off"
        value={draft}
        onChange={(event) => {
          setDraft(event.target.value);
          suggestAt(event.target.selectionStart);
        }}
        onClick={(event) => suggestAt(event.currentTarget.selectionStart)}
        onKeyDown={onKeyDown}
        onBlur={() => commit(draft)}
      />
      {/^\w+$/.test(draft) && (
        <span className="hint" aria-hidden>{`${' '.repeat(draft.length)}{label="value", …}`}</span>
      )}
      {choices.length > 0 && (
        <div id={listId} role="listbox" aria-label="Completions" className="completions">
          {choices.map((choice, index) => (
            <div
              key={choice}
              id={`${listId}-${index}`}
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              onMouseDown={(event) => {
                event.preventDefault();
                choose(choice);
              }}
            >
              {choice}
            </div>
          ))}
        </div>
      )}
    </div>
  );
}
