import { type ReactNode, useEffect } from 'react';
import { ORIGINS, type Origin } from '../../../profile/packages.ts';
import type { CodeAnswer } from '../../../services/query/api/code-schema.ts';
import { Card } from '../../components/card.tsx';
import { FunctionName, Swatch, weightColumn } from '../../components/cells.tsx';
import { Segmented } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { NoSamples } from '../../components/no-samples.tsx';
import { Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatCount, formatShare } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';
import { OwnPackagesInput, rememberedPackages } from '../service/narrowing.tsx';

type Group = CodeAnswer['groups'][number];

const ORIGIN_STYLES: Record<Origin, { title: string; color: string }> = {
  own: { title: 'Own code', color: '#f08c3a' },
  'third-party': { title: 'Third-party', color: '#a67be0' },
  jdk: { title: 'JDK', color: '#4e8fe0' },
  runtime: { title: 'JVM and native', color: '#3fae8a' },
  unattributed: { title: 'Unattributed', color: '#8d95a3' },
};

function Origins({ answer }: { answer: CodeAnswer }): ReactNode {
  const chosen = useParameter('origin');
  return (
    <div className="origins">
      <div className="stacked-bar">
        {answer.origins
          .filter(({ self }) => self > 0)
          .map(({ origin, self }) => (
            <span
              key={origin}
              style={{ flexGrow: (self / answer.total) * 100, background: ORIGIN_STYLES[origin].color }}
            />
          ))}
      </div>
      <fieldset aria-label="Origins">
        {answer.origins.map(({ origin, self }) => (
          <button
            key={origin}
            type="button"
            aria-pressed={origin === chosen}
            onClick={() => change({ origin: origin === chosen ? undefined : origin })}
          >
            <span className="muted">
              <Swatch color={ORIGIN_STYLES[origin].color} /> {ORIGIN_STYLES[origin].title}
            </span>{' '}
            <strong>{formatShare(self, answer.total)}</strong>
          </button>
        ))}
      </fieldset>
    </div>
  );
}

function columnsOf(answer: CodeAnswer, title: string): Column<Group>[] {
  return [
    {
      title,
      cell: ({ name, origin }) => (
        <span className="whole-name" title={`${name}: ${ORIGIN_STYLES[origin].title}`}>
          <Swatch color={ORIGIN_STYLES[origin].color} /> {name}
        </span>
      ),
    },
    {
      title: 'Costliest function',
      cell: ({ costliest }) => (
        <Link to="/function" changes={{ name: costliest }}>
          <FunctionName name={costliest} kind="unknown" />
        </Link>
      ),
    },
    { title: 'Functions', isOptional: true, isNumeric: true, cell: ({ functions }) => formatCount(functions) },
    { title: 'Services', isOptional: true, isNumeric: true, cell: ({ services }) => formatCount(services) },
    { ...weightColumn('Self', (row: Group) => row.self, answer.total, answer.unit), hint: 'Without what it calls' },
  ];
}

export function Libraries({ selection }: { selection: Selection }): ReactNode {
  const groupBy = useParameter('by') === 'package' ? 'package' : 'library';
  const originText = useParameter('origin');
  const result = useApi('code', {
    ...selection,
    groupBy,
    own: selection.own ? 'true' : undefined,
    origin: ORIGINS.find((origin) => origin === originText),
  });

  // Only on opening the view, so that Back can undo them.
  useEffect(() => {
    const ownPackages = rememberedPackages();
    if (ownPackages && !selection.ownPackages && !selection.own) change({ ownPackages }, { replace: true });
  }, []);

  return (
    <Card
      title="What code runs here"
      actions={
        <>
          <label
            className="select"
            htmlFor="own"
            title="Package prefixes. Left empty, all that is neither the JDK nor a well-known library counts as yours."
          >
            <span>Own code</span>
            <OwnPackagesInput id="own" selection={selection} />
          </label>
          <Segmented
            label="Group by"
            value={groupBy}
            options={[
              ['library', 'Libraries'],
              ['package', 'Packages'],
            ]}
            onChange={(by) => change({ by })}
          />
        </>
      }
    >
      <Loaded result={result}>
        {(answer) => (
          <>
            {answer.total === 0 ? (
              <NoSamples query={selection.query} basis={answer} />
            ) : (
              <>
                <Origins answer={answer} />
                <Table
                  columns={columnsOf(answer, groupBy === 'package' ? 'Package' : 'Library')}
                  rows={answer.groups}
                  keyOf={({ name, origin }) => `${origin} ${name}`}
                />
              </>
            )}
            <Trust basis={answer}>
              <span>
                {answer.groupCount > answer.groups.length &&
                  `The costliest ${answer.groups.length} of ${formatCount(answer.groupCount)}. `}
                Libraries are told by package name.
              </span>
            </Trust>
          </>
        )}
      </Loaded>
    </Card>
  );
}
