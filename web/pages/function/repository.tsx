import { useMutation } from '@tanstack/react-query';
import { GitBranch } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Repository } from '../../../services/query/api/source-schema.ts';
import { ForAdmins } from '../../access/sign-in.tsx';
import { Popover } from '../../components/popover.tsx';
import { apiUrl, queryClient, request } from '../../lib/api.ts';

/** Each line is `package=folder`, or a folder alone for all of the service's own code. */
function parseRoots(text: string): Repository['roots'] {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  return lines.map((line) => {
    const end = line.indexOf('=');
    return { package: line.slice(0, Math.max(0, end)).trim(), folder: line.slice(end + 1).trim() };
  });
}

function formatRoots(roots: Repository['roots'] = []): string {
  return roots.map((root) => `${root.package}=${root.folder}`).join('\n');
}

interface RepositoryProps {
  service: string;
  repository: Repository | undefined;
}

function RepositoryForm({ service, repository, onSaved }: RepositoryProps & { onSaved(): void }): ReactNode {
  const url = apiUrl(`services/${encodeURIComponent(service)}/repository`);
  const { mutate, error, isPending } = useMutation({
    mutationFn: (body: Repository) => request(url, body.url ? { method: 'PUT', body } : { method: 'DELETE' }),
    onSuccess() {
      void queryClient.invalidateQueries({ queryKey: ['source'] });
      onSaved();
    },
  });
  return (
    <form
      className="form panel-form"
      onSubmit={(event) => {
        event.preventDefault();
        const fields = new FormData(event.currentTarget);
        const body = { url: String(fields.get('url')).trim(), roots: parseRoots(String(fields.get('roots'))) };
        if (body.url || confirm(`Remove the repository of ${service}?`)) mutate(body);
      }}
    >
      <label>
        Repository of {service}
        <input
          name="url"
          defaultValue={repository?.url}
          required={!repository}
          maxLength={2048}
          placeholder="https://github.com/example/shop"
        />
        <span className="note">
          On GitHub, GitLab or Bitbucket; or a template with {'{path}'}, {'{revision}'} and {'{line}'}.
          {repository && ' Empty it to remove the links.'}
        </span>
      </label>
      <label>
        Source folders
        <textarea
          name="roots"
          className="mono"
          rows={3}
          defaultValue={formatRoots(repository?.roots)}
          placeholder="com.shop.cart=cart/src/main/java"
        />
        <span className="note">One package on each line. Leave it empty for src/main/java.</span>
      </label>
      {error && (
        <p className="error" role="alert">
          {error.message}
        </p>
      )}
      <button type="submit" className="primary" disabled={isPending}>
        Save
      </button>
    </form>
  );
}

/** Lets an admin say where a service's source is. */
export function RepositoryButton({ service, repository }: RepositoryProps): ReactNode {
  return (
    <ForAdmins service={service}>
      <Popover
        label="Set the repository"
        className={repository ? 'icon' : ''}
        button={
          <>
            <GitBranch />
            {!repository && 'Link to source'}
          </>
        }
      >
        {(close) => <RepositoryForm service={service} repository={repository} onSaved={close} />}
      </Popover>
    </ForAdmins>
  );
}
