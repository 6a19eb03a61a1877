import { type ReactNode, useEffect } from 'react';
import { ORIGINS, type Origin } from '../../../profile/packages.ts';
import type { CodeAnswer } from '../../../services/query/api/code.ts';
import { Card } from '../../components/card.tsx';
import { FunctionName, Swatch, weightColumn } from '../../components/cells.tsx';
import { CommitInput, Segmented } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Loaded, NoSamples, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatCount, formatShare } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { useSelection } from '../../lib/selection.ts';

type Group = CodeAnswer['groups'][number];

const OWN_STORAGE_KEY = 'fleetflame.own';
const LOOKS: Record<Origin, { title: string; color: string }> = {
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
            <span key={origin} style={{ flexGrow: (self / answer.total) * 100, background: LOOKS[origin].color }} />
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
            <span className="muted clip">
              <Swatch color={LOOKS[origin].color} /> {LOOKS[origin].title}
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
        <span title={`${name}: ${LOOKS[origin].title}`}>
          <Swatch color={LOOKS[origin].color} /> {name}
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
    { title: 'Functions', width: 76, isNumeric: true, cell: ({ functions }) => formatCount(functions) },
    { title: 'Services', width: 70, isNumeric: true, cell: ({ services }) => formatCount(services) },
    { ...weightColumn('Self', (row: Group) => row.self, answer.total, answer.unit), hint: 'Without what it calls' },
  ];
}

export function Libraries(): ReactNode {
  const groupBy = useParameter('by') === 'package' ? 'package' : 'library';
  const originText = useParameter('origin');
  const own = useParameter('own') || (localStorage.getItem(OWN_STORAGE_KEY) ?? '');
  const result = useApi('code', {
    ...useSelection(),
    groupBy,
    own,
    origin: ORIGINS.find((origin) => origin === originText),
  });

  // The remembered prefixes go into the URL, so that a link shows others the same split.
  useEffect(() => {
    if (own) change({ own }, { replace: true });
  });

  function setOwn(prefixes: string): void {
    localStorage.setItem(OWN_STORAGE_KEY, prefixes);
    change({ own: prefixes });
  }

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
            <CommitInput id="own" placeholder="Guessed; try com.acme" value={own} onCommit={setOwn} />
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
              <NoSamples />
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
              <span className="clip">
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
