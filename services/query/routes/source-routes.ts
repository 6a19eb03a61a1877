import { quote, UserError } from '../../../profile/errors.ts';
import { type Labels, labelValue } from '../../../profile/labels.ts';
import { checkedRepository, DEFAULT_FOLDER } from '../../../profile/source-links.ts';
import type { TimeRange } from '../../../profile/time.ts';
import { ADMIN } from '../../../runtime/access/needs.ts';
import { type Lifetime, listSeries } from '../../../store/catalog.ts';
import { readRepository, writeRepository } from '../../../store/repositories.ts';
import { MAX_SERIES } from '../../../store/selection/match.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { groupsOf, livesIn, type SelectedService } from '../../../store/selection/scope.ts';
import { select } from '../../../store/selection/selection.ts';
import { Repository, SourceAnswer, SourceQuery } from '../api/source-schema.ts';
import { ServiceName } from '../api/storage-schema.ts';
import { route, viewRoute } from './route.ts';
import { serviceToChange } from './storage-routes.ts';

/** Ours, then Pyroscope's, OpenTelemetry's and Datadog's. */
const REVISION_LABELS = ['revision', 'service_git_ref', 'vcs.ref.head.revision', 'git.commit.sha'];
const REPOSITORY_LABELS = ['repository', 'service_repository', 'vcs.repository.url.full', 'git.repository_url'];
/** Pyroscope's name for the service's folder in its repository. */
const MODULE_LABEL = 'service_root_path';

/** A commit, a tag or a branch. */
const REVISION = /^\w[\w./+@-]{0,199}$/;

function firstOf(labels: Labels, names: string[]): string | undefined {
  return names.map((name) => labelValue(labels, name)).find(Boolean);
}

/** The labels of what ran in the range: first what ran last in it, and of those what started last. */
async function labelSetsOf(reader: Reader, selected: SelectedService, range: TimeRange): Promise<Labels[]> {
  // A label with very many values belongs to single series, and no longer to their groups.
  const split = selected.wholeGroups.filter(({ instanceLabels }) =>
    instanceLabels.some((name) => REVISION_LABELS.includes(name)),
  );
  const series = [...selected.series, ...(await listSeries(reader.sql, split, range, MAX_SERIES))];
  const endOf = ({ lastMs }: Lifetime): number => Math.min(lastMs, range.toMs);
  return [...groupsOf(selected), ...series]
    .filter((lifetime) => livesIn(lifetime, range))
    .sort((a, b) => endOf(b) - endOf(a) || b.firstMs - a.firstMs)
    .map(({ labels }) => labels);
}

function repositoryIn(labelSets: Labels[]): Repository | undefined {
  for (const labels of labelSets) {
    const url = firstOf(labels, REPOSITORY_LABELS);
    const folder = `${labelValue(labels, MODULE_LABEL)}/${DEFAULT_FOLDER}`;
    if (url) return checkedRepository({ url, roots: [{ package: '', folder }] });
  }
  return undefined;
}

async function source(reader: Reader, query: SourceQuery): Promise<SourceAnswer> {
  const { range, services } = await select(reader, query, { needs: { series: 'instance-totals' } });
  const none = (reason: string): SourceAnswer => ({ ...range, warnings: [reason] });
  if (services.length !== 1) return none(`Links to source need one service, and ${services.length} are selected.`);
  const { id, name } = services[0].service;
  const labelSets = await labelSetsOf(reader, services[0], range);
  let repository = await readRepository(reader.sql, id);
  try {
    repository ??= repositoryIn(labelSets);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return none(`The labels of ${quote(name)} give no links to source. ${error.message}`);
  }
  if (!repository) return none(`The repository of ${quote(name)} is not known. Set it with "fleetflame repository".`);

  const revisions = [...new Set(labelSets.flatMap((labels) => firstOf(labels, REVISION_LABELS) ?? []))];
  const revision = revisions.find((text) => REVISION.test(text));
  const warnings: string[] = [];
  if (!revision) {
    warnings.push('Links go to the default branch, where lines may have moved. Label JVMs with revision=COMMIT.');
  } else if (revisions.length > 1) {
    warnings.push(`The selection has ${revisions.length} revisions. Links go to the latest, ${revision}.`);
  }
  return { ...range, source: { service: name, ...repository, revision: revision ?? 'HEAD' }, warnings };
}

export const sourceRoutes = [
  viewRoute({
    path: 'source',
    summary: "The repository and revision that a selection's functions and lines link to",
    query: SourceQuery,
    answer: SourceAnswer,
    view: source,
    readsNoStacks: () => true,
  }),
  route({
    method: 'PUT',
    path: 'services/:name/repository',
    summary: "Say where a service's source is, in place of what its labels say",
    access: ADMIN,
    params: ServiceName,
    body: Repository,
    isStrict: true,
    answer: Repository,
    async handle(call) {
      const { id } = await serviceToChange(call);
      const repository = checkedRepository(call.body);
      await writeRepository(call.sql, id, repository);
      return repository;
    },
  }),
  route({
    method: 'DELETE',
    path: 'services/:name/repository',
    summary: "Forget where a service's source is",
    access: ADMIN,
    params: ServiceName,
    status: 204,
    handle: async (call) => writeRepository(call.sql, (await serviceToChange(call)).id, undefined),
  }),
];
