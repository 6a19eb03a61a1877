import type { Command } from 'commander';
import { UserError } from '../../profile/errors.ts';
import { parseServiceName, SERVICE_LABEL } from '../../profile/labels.ts';
import { printable } from '../../profile/printable.ts';
import { DEFAULT_FOLDER, type Repository, type SourceRoot } from '../../profile/source-links.ts';
import type { SourceAnswer } from '../../services/query/api/source-schema.ts';
import { withApiAccess } from '../access-options.ts';
import { type ApiTarget, callApi, getJson, sendJson, splitTarget } from '../api-client.ts';
import { examples } from '../host/host-commands.ts';
import { printWarnings } from '../output/text.ts';

type RepositoryFlags = ApiTarget & { root?: SourceRoot[]; remove?: true };

function addRoot(text: string, roots: SourceRoot[] = []): SourceRoot[] {
  const equals = text.indexOf('=');
  return [...roots, { package: text.slice(0, Math.max(0, equals)), folder: text.slice(equals + 1) }];
}

function printRepository({ url, roots = [] }: Repository): void {
  console.log(printable(url));
  for (const root of roots.length > 0 ? roots : [{ package: '', folder: DEFAULT_FOLDER }]) {
    console.log(printable(`  ${root.package || 'Own code'} is in ${root.folder || 'the top folder'}`));
  }
}

async function repository(name: string, address: string | undefined, flags: RepositoryFlags): Promise<void> {
  const [target, { root: roots, remove }] = splitTarget(flags);
  const service = parseServiceName(name);
  const route = `services/${encodeURIComponent(service)}/repository`;
  if (remove && (address || roots)) throw new UserError('Give either an address or --remove.');
  if (roots && !address) throw new UserError("Give the repository's address with its roots.");
  if (address) {
    printRepository(await sendJson<Repository>(target, 'PUT', route, { url: address, roots }));
  } else if (remove) {
    await callApi(target, route, {}, { method: 'DELETE' });
    console.log(`Only its labels now say where the source of ${printable(service)} is.`);
  } else {
    const query = `cpu{${SERVICE_LABEL}=${JSON.stringify(service)}}`;
    const { source, warnings } = await getJson<SourceAnswer>(target, 'source', { query });
    if (!source) throw new UserError(warnings.join(' '));
    printRepository(source);
    console.log(`  Links go to ${printable(source.revision)}`);
    printWarnings(warnings);
  }
}

export function addRepositoryCommand(program: Command): void {
  withApiAccess(program.command('repository'), 'read, or admin for a change')
    .description("show or set where a service's source is, so that functions and lines link to it")
    .argument('<service>', 'its name')
    .argument('[address]', 'on GitHub, GitLab or Bitbucket, or a template with {path}, {revision} and {line}')
    .option('--root <package=folder>', `where a package lies; may be repeated (default: ${DEFAULT_FOLDER})`, addRoot)
    .option('--remove', 'forget the address')
    .addHelpText(
      'after',
      examples(
        'fleetflame repository checkout https://github.com/acme/checkout',
        'fleetflame repository checkout https://gitlab.com/acme/shop --root com.acme.cart=cart/src/main/java',
      ),
    )
    .action(repository);
}
