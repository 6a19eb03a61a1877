import { type ReactNode, useState } from 'react';
import { SAMPLED_TYPES, type SampledType } from '../../../profile/rules.ts';
import type { Rule, RuleDraft } from '../../../services/query/api/rules.ts';
import { FormDialog } from '../../components/dialog.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { plural } from '../../lib/format.ts';
import { useSettled } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import { useChange, usePreview } from './requests.ts';
import { ReachTable } from './standings.tsx';

const INTERVAL_EXAMPLES: Record<SampledType, string> = { cpu: '10ms', wall: '20ms', alloc: '512k', lock: '100us' };

function Preview({ draft }: { draft: RuleDraft }): ReactNode {
  const setsNothing = [draft.types, draft.probes, Object.keys(draft.intervals ?? {})].every((part) => !part?.length);
  // The selector alone can be previewed, by giving it any setting.
  const asked = { ...draft, note: undefined, ...(setsNothing && { types: ['cpu'] }) };
  const preview = usePreview(useSettled(JSON.stringify(asked), 300));
  return (
    <section className="field" aria-label="Preview">
      <span>{preview.data && !preview.error ? `Picks ${plural(preview.data.jvmCount, 'running JVM')}` : 'Picks'}</span>
      <div className="card roomy preview">
        {preview.error ? (
          <Empty title="This rule cannot be saved yet">
            <p>{preview.error.message}</p>
          </Empty>
        ) : (
          <Loaded result={preview}>{(reach) => <ReachTable reach={reach} isPreview />}</Loaded>
        )}
      </div>
    </section>
  );
}

/** Makes a new rule, starting from the selection that was on screen, or changes `rule`. */
export function RuleEditor({ rule, onClose }: { rule?: Rule; onClose(): void }): ReactNode {
  const selected = /\{.*/s.exec(useParameter('q'))?.[0];
  const [texts, setTexts] = useState({
    selector: rule?.selector ?? selected ?? '{}',
    probes: rule?.probes.join(' ') ?? '',
    expires: rule?.expiresMs ? new Date(rule.expiresMs).toISOString() : '',
    note: rule?.note ?? '',
  });
  const [types, setTypes] = useState(rule?.types ?? []);
  const [intervals, setIntervals] = useState(rule?.intervals ?? {});
  const draft = {
    ...texts,
    types,
    intervals: Object.fromEntries(Object.entries(intervals).filter(([, text]) => text.trim() !== '')),
    probes: texts.probes.split(/[\s,]+/).filter(Boolean),
  };
  const saving = useChange<Rule>(({ id }) => {
    change({ rule: String(id), stop: undefined });
    onClose();
  });
  const save = (): void => {
    const route = rule ? `rules/${rule.id}` : 'rules';
    if (!saving.isPending) saving.mutate({ method: rule ? 'PUT' : 'POST', route, body: draft });
  };
  const field = (name: keyof typeof texts, label: string, placeholder: string, className = ''): ReactNode => (
    <label>
      {label}
      <input
        {...{ placeholder, className }}
        spellCheck={false}
        value={texts[name]}
        onChange={({ target }) => setTexts({ ...texts, [name]: target.value })}
      />
    </label>
  );
  return (
    <FormDialog title={rule ? `Rule ${rule.id}` : 'New rule'} submit="Save" onSubmit={save} onClose={onClose}>
      {field('selector', 'Selector', '{service_name="checkout"}', 'mono')}
      <div className="field">
        <span>
          Types and intervals{' '}
          <span className="note">Ticked types are all that is sampled. With none ticked, they stay as they are.</span>
        </span>
        <div className="rule-types">
          {SAMPLED_TYPES.map((type) => (
            <div key={type}>
              <label className="check">
                <input
                  type="checkbox"
                  checked={types.includes(type)}
                  onChange={({ target }) =>
                    setTypes(target.checked ? [...types, type] : types.filter((each) => each !== type))
                  }
                />
                {type}
              </label>
              <input
                aria-label={`${type} interval`}
                placeholder={`e.g. ${INTERVAL_EXAMPLES[type]}`}
                value={intervals[type] ?? ''}
                onChange={({ target }) => setIntervals({ ...intervals, [type]: target.value })}
              />
            </div>
          ))}
        </div>
      </div>
      {field('probes', 'Probes', 'Methods whose calls to count, such as com.shop.Cart.*', 'mono')}
      <div className="rule-ending">
        {field('expires', 'Expires', draft.probes.length > 0 ? 'In 15m; at most 24h' : 'Never; or such as 30m')}
        {field('note', 'Note', 'Why, for the log')}
      </div>
      <Preview draft={draft} />
      {saving.error && (
        <p className="error" role="alert">
          {saving.error.message}
        </p>
      )}
    </FormDialog>
  );
}
