import { type ReactNode, useState } from 'react';
import { describeSettings } from '../../../profile/control/rules.ts';
import { choicesOf, listOf } from '../../../profile/control/type-lists.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { SAMPLERS } from '../../../profile/profile-types.ts';
import { DAY_MS } from '../../../profile/time.ts';
import type { Rule, RuleDraft } from '../../../services/query/api/rules-schema.ts';
import { useOwnServices } from '../../access/sign-in.tsx';
import { FormDialog } from '../../components/dialog.tsx';
import { Empty, Loaded, Warning } from '../../components/states.tsx';
import { formatDateTime, plural } from '../../lib/format.ts';
import { useSettled } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import { toApiTime, withLocalTimes } from '../../lib/typed-values.ts';
import { newRequestKey, useChange, usePreview } from './control-api.ts';
import { ReachTable } from './standings.tsx';

const shownExpiry = (rule: Rule | undefined): string => (rule?.expiresMs ? formatDateTime(rule.expiresMs) : '');

/** The field holds local time, and a time with no day is the next such one. */
function apiExpiry(text: string, rule: Rule | undefined): string {
  if (rule?.expiresMs && text === shownExpiry(rule)) return new Date(rule.expiresMs).toISOString();
  const time = toApiTime(text.trim(), Date.now() + DAY_MS);
  return time === text.trim() ? text : new Date(Number(time)).toISOString();
}

function useDraftPreview(draft: RuleDraft): ReturnType<typeof usePreview> {
  const setsNothing = [draft.types, draft.probes, Object.keys(draft.intervals ?? {})].every((part) => !part?.length);
  // The selector alone can be previewed, by giving it a setting that turns nothing off.
  const asked = { ...draft, note: undefined, ...(setsNothing && { types: ['+cpu'] }) };
  return usePreview(useSettled(JSON.stringify(asked), 300));
}

function Preview({ preview }: { preview: ReturnType<typeof usePreview> }): ReactNode {
  const reach = preview.error ? undefined : preview.data;
  return (
    <section className="field" aria-label="Preview">
      <span>{reach ? `Picks ${plural(reach.jvmCount, 'running JVM')}` : 'Picks'}</span>
      {reach?.warnings?.map((warning) => (
        <Warning key={warning}>{warning}</Warning>
      ))}
      <div className="card roomy preview">
        {preview.error ? (
          <Empty title="This rule cannot be saved yet">
            <p>{withLocalTimes(preview.error.message)}</p>
          </Empty>
        ) : (
          <Loaded result={preview}>{(answer) => <ReachTable reach={answer} isPreview />}</Loaded>
        )}
      </div>
    </section>
  );
}

interface TypeFieldsProps extends Pick<Rule, 'types' | 'intervals'> {
  onChange(settings: Pick<Rule, 'types' | 'intervals'>): void;
}

function TypeFields({ types, intervals, onChange }: TypeFieldsProps): ReactNode {
  const choices = choicesOf(types);
  function choose(type: string, choice: string): void {
    if (choice === 'undefined') choices.delete(type);
    else choices.set(type, choice === 'true');
    onChange({ intervals, types: listOf(choices) });
  }
  return (
    <div className="field">
      <span>Types and intervals</span>
      <div className="rule-types">
        {SAMPLERS.map(({ name, interval }) => (
          <div key={name}>
            <span>{name}</span>
            <select
              aria-label={name}
              value={String(choices.get(name))}
              onChange={({ target }) => choose(name, target.value)}
            >
              <option value="undefined">As it is</option>
              <option value="true">On</option>
              <option value="false">Off</option>
            </select>
            <input
              aria-label={`${name} interval`}
              placeholder={`e.g. ${interval.example}`}
              value={intervals[name] ?? ''}
              onChange={({ target }) => onChange({ types, intervals: { ...intervals, [name]: target.value } })}
            />
          </div>
        ))}
      </div>
    </div>
  );
}

interface RuleEditorProps {
  /** As it was when the editor opened. Without it, the rule is new. */
  rule?: Rule;
  /** All rules as they are now, the winning one first. */
  rules: Rule[];
  onClose(): void;
}

/** Makes a new rule, starting from the selection that was on screen, or changes `rule`. */
export function RuleEditor({ rule, rules, onClose }: RuleEditorProps): ReactNode {
  const ownService = useOwnServices()?.[0];
  const usualSelector = ownService ? `{${SERVICE_LABEL}=${JSON.stringify(ownService)}}` : '{}';
  const selected = /\{.*/s.exec(useParameter('q'))?.[0];
  const [texts, setTexts] = useState({
    selector: rule?.selector ?? selected ?? usualSelector,
    probes: rule?.probes.join(' ') ?? '',
    expires: shownExpiry(rule),
    note: rule?.note ?? '',
  });
  const [settings, setSettings] = useState({ types: rule?.types ?? [], intervals: rule?.intervals ?? {} });
  const [moveToTop, setMoveToTop] = useState(false);
  const [revision, setRevision] = useState(rule?.revision);
  const [requestKey] = useState(newRequestKey);
  const draft = {
    ...texts,
    expires: apiExpiry(texts.expires, rule),
    types: settings.types,
    intervals: Object.fromEntries(Object.entries(settings.intervals).filter(([, text]) => text.trim() !== '')),
    probes: texts.probes.split(/[\s,]+/).filter(Boolean),
  };
  const preview = useDraftPreview(draft);
  const saving = useChange<Rule>(({ id }) => {
    change({ rule: String(id), stop: undefined });
    onClose();
  });
  const rank = rules.findIndex(({ id }) => id === rule?.id);
  const current: Rule | undefined = rules[rank];
  const isGone = rule && !current;
  const save = (): void =>
    saving.send(
      current
        ? { method: 'PUT', route: `rules/${current.id}`, body: { ...draft, revision, moveToTop } }
        : { method: 'POST', route: 'rules', parameters: { requestKey }, body: draft },
    );
  const field = (name: keyof typeof texts, label: string, placeholder: string, className = ''): ReactNode => (
    <label>
      {label}
      <input
        placeholder={placeholder}
        className={className}
        maxLength={name === 'note' ? 500 : undefined}
        spellCheck={false}
        value={texts[name]}
        onChange={({ target }) => setTexts({ ...texts, [name]: target.value })}
      />
    </label>
  );
  return (
    <FormDialog
      title={rule ? `Rule ${rule.id}` : 'New rule'}
      submit={isGone ? 'Save as a new rule' : 'Save'}
      request={saving}
      onSubmit={save}
      onClose={onClose}
    >
      {isGone && <Warning>This rule has expired, or someone has removed it.</Warning>}
      {current && current.revision !== revision && !saving.isPending && (
        <Warning>
          Someone has saved this rule since you opened it. It is now <code>{current.selector}</code>:{' '}
          {describeSettings(current).join(', ')}; expires {shownExpiry(current) || 'never'}
          {current.note && `; “${current.note}”`}.{' '}
          <button type="button" className="small" onClick={() => setRevision(current.revision)}>
            Let mine replace it
          </button>
        </Warning>
      )}
      {field('selector', 'Selector', '{service_name="checkout"}', 'mono')}
      <TypeFields {...settings} onChange={setSettings} />
      {field('probes', 'Probes', 'Methods whose calls to count, such as com.shop.Cart.*', 'mono')}
      <div className="field-row">
        {field('expires', 'Expires', draft.probes.length > 0 ? 'In 15m; at most 24h' : 'Never; or 30m, or 18:00')}
        {field('note', 'Note', 'Why, for the log')}
      </div>
      {rank > 0 && (
        <label className="check">
          <input type="checkbox" checked={moveToTop} onChange={({ target }) => setMoveToTop(target.checked)} />
          Move it to the top, where it wins over {plural(rank, 'later rule')}
        </label>
      )}
      <Preview preview={preview} />
    </FormDialog>
  );
}
