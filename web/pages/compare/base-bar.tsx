import { ArrowUpDown } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { CommitInput, IconButton, type Option, Select } from '../../components/controls.tsx';
import { QueryInput } from '../../components/query-input.tsx';
import { useLabelNames, useLabelValues } from '../../components/use-labels.ts';
import { useApi } from '../../lib/api.ts';
import { againstEarlier, againstPrevious, againstTheRest, completeBase, EARLIER_BASES } from '../../lib/comparisons.ts';
import { formatAge } from '../../lib/format.ts';
import { change, useParameters } from '../../lib/location.ts';
import { requiredValue, typeOf, withLabel } from '../../lib/query-text.ts';
import { parseCount, shownTime, toApiEnd, toApiTime } from '../../lib/typed-values.ts';
import { useSelection } from '../../lib/use-selection.ts';

const CHOOSE: Option = ['', 'Choose…'];
const SHOWN_RELEASES = 20;

function CanaryValues({ label, onDone }: { label: string; onDone(): void }): ReactNode {
  const selection = useSelection();
  const values = useLabelValues({ ...selection, query: withLabel(selection.query, label, undefined) }, label);
  const pick = (value: string): void => {
    change(againstTheRest(selection.query, label, value));
    onDone();
  };
  return <Select label="Canary" value="" options={[CHOOSE, ...values]} onChange={pick} />;
}

/** The usual comparisons, each in a click or two. */
function QuickChoices(): ReactNode {
  const selection = useSelection();
  const type = typeOf(selection.query);
  const query = withLabel(type, SERVICE_LABEL, requiredValue(selection.query, SERVICE_LABEL));
  const month = useApi('timeline', { query, from: 'now-30d', points: 1 });
  const releases = (month.data?.releases ?? []).toReversed().slice(0, SHOWN_RELEASES);
  const labels = useLabelNames(selection);
  const [label, setLabel] = useState('');
  const usual: Option[] = [
    ...releases.map(
      ({ service, env, version, previous, atMs }, index): Option => [
        `release ${index}`,
        `${service} ${version} against ${previous}${env && ` in ${env}`}, ${formatAge(atMs)}`,
      ],
    ),
    ...EARLIER_BASES.map(([text], index): Option => [`shift ${index}`, text]),
    ...labels.map(([name]): Option => [`label ${name}`, `One ${name} against the rest`]),
  ];
  function choose(choice: string): void {
    const [kind, which] = choice.split(' ');
    setLabel(kind === 'label' ? which : '');
    if (kind === 'release') change(againstPrevious(type, releases[Number(which)]));
    if (kind === 'shift') change(againstEarlier(selection, EARLIER_BASES[Number(which)][1]));
  }
  return (
    <>
      <Select label="Against" value={label && `label ${label}`} options={[CHOOSE, ...usual]} onChange={choose} />
      {label && <CanaryValues label={label} onDone={() => setLabel('')} />}
    </>
  );
}

/** Edits the base. What is left empty is the same as the query's. */
export function BaseBar(): ReactNode {
  const selection = useSelection();
  const { query, from, to } = selection;
  const parameters = useParameters();
  const value = (name: string): string => parameters.get(name) ?? '';
  const timeField = (name: string, label: string, read: (text: string) => string): ReactNode => (
    <CommitInput
      aria-label={label}
      title={`${label}, in local time`}
      placeholder={`${label}: the same`}
      className="time"
      value={shownTime(value(name))}
      onCommit={(text) => change({ [name]: read(text), baseRequests: undefined })}
    />
  );
  const countField = (name: string, label: string): ReactNode => (
    <CommitInput
      aria-label={label}
      title={label}
      placeholder={label}
      className="count"
      aria-invalid={value(name) !== '' && !parseCount(value(name))}
      value={value(name)}
      onCommit={(text) => change({ [name]: text })}
    />
  );
  function swap(): void {
    const base = completeBase(selection, Object.fromEntries(parameters));
    change({
      q: base.query,
      from: base.from,
      to: base.to,
      requests: value('baseRequests'),
      base: query,
      baseFrom: from,
      baseTo: to,
      baseRequests: value('requests'),
    });
  }
  const unread = [value('baseRequests'), value('requests')].find((text) => text !== '' && !parseCount(text));
  return (
    <fieldset className="toolbar base-bar" aria-label="Base">
      <QuickChoices />
      <QueryInput
        label="Base query"
        value={value('base') || query}
        onCommit={(base) => change({ base, baseRequests: undefined })}
      />
      {timeField('baseFrom', 'Base from', toApiTime)}
      {timeField('baseTo', 'Base to', (text) => toApiEnd(text, value('baseFrom')))}
      {countField('baseRequests', "Base's requests")}
      {countField('requests', "Query's requests")}
      <IconButton icon={ArrowUpDown} label="Swap the query and the base" onClick={swap} />
      {unread && (
        <p className="error" role="alert">
          "{unread}" is not a count of requests, so none is used. Write a number such as 12,000 or 1.5M.
        </p>
      )}
    </fieldset>
  );
}
