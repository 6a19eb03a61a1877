import { useMutation } from '@tanstack/react-query';
import { Upload, X } from 'lucide-react';
import { type ReactNode, useCallback, useRef, useState } from 'react';
import { DEFAULT_RATE_HZ, MAX_IMPORT_BYTES } from '../../profile/formats/imported.ts';
import type { ImportAnswer } from '../../services/ingest/import/import-api.ts';
import { ForAdmins } from '../access/sign-in.tsx';
import { IconButton } from '../components/controls.tsx';
import { queryClient } from '../lib/api.ts';
import { formatWeight } from '../lib/format.ts';
import { navigate } from '../lib/location.ts';
import { type FileLabels, flameGraphHref, labelsOf, upload } from './upload.ts';
import { useFileDrop } from './use-file-drop.ts';

function notesOn({ format, moved, overQuota, skipped, warnings }: ImportAnswer): string[] {
  return [
    ...(format === 'collapsed'
      ? [`Its counts are taken as CPU samples at ${DEFAULT_RATE_HZ} Hz. For others, use fleetflame import.`]
      : []),
    ...(moved ? ['Its own time is older than retention or in the future, so it ends now.'] : []),
    ...(overQuota ? ['The service is past a quota, so some of it is under [over quota].'] : []),
    ...warnings,
    ...skipped.map(({ type, reason }) => `Left out ${type}. ${reason}`),
  ];
}

function Outcome({ file, labels, answer }: { file: File; labels: FileLabels; answer: ImportAnswer }): ReactNode {
  return (
    <>
      <strong>{answer.duplicate ? `${file.name} was imported before` : `Imported ${file.name}`}</strong>
      <div className="types">
        {answer.types.map(({ type, total, unit }) => (
          <button key={type} type="button" onClick={() => navigate(flameGraphHref(labels, answer, type))}>
            {type} <span className="muted">{formatWeight(total, unit)}</span>
          </button>
        ))}
      </div>
      {notesOn(answer).map((note) => (
        <p key={note} className="muted">
          {note}
        </p>
      ))}
    </>
  );
}

/** The import button of the top bar. It also takes a file that is dropped anywhere, and says how the import went. */
export function FileImport(): ReactNode {
  const chooser = useRef<HTMLInputElement>(null);
  const [sentShare, setSentShare] = useState(0);
  const { mutate, reset, status, data, error, variables } = useMutation({
    mutationFn: async ([file, ...others]: File[]) => {
      if (others.length > 0) throw new Error('Drop one file at a time. To import several, use fleetflame import.');
      if (file.size > MAX_IMPORT_BYTES)
        throw new Error(`It is larger than ${MAX_IMPORT_BYTES >> 20} MB. Import it in parts.`);
      setSentShare(0);
      const labels = await labelsOf(file).catch(() => {
        throw new Error('It could not be read. Check that it is a file, and not a folder.');
      });
      const answer = await upload(file, labels, setSentShare);
      await queryClient.invalidateQueries({ queryKey: ['types'] });
      navigate(flameGraphHref(labels, answer, answer.types[0].type));
      return { labels, answer };
    },
  });
  const start = useCallback((files: File[]) => files.length > 0 && mutate(files), [mutate]);
  const isDragging = useFileDrop(start);
  const file = variables?.[0];
  return (
    <>
      <ForAdmins>
        <IconButton icon={Upload} label="Import a profile" className="quiet" onClick={() => chooser.current?.click()} />
      </ForAdmins>
      <input
        ref={chooser}
        type="file"
        hidden
        onChange={({ target }) => {
          start([...(target.files ?? [])]);
          // So that the same file can be chosen again.
          target.value = '';
        }}
      />
      {isDragging && (
        <div className="drop-zone">
          <div>
            <Upload />
            <strong>Drop to import</strong>
            <span className="muted">JFR, pprof or collapsed text, gzipped or not</span>
          </div>
        </div>
      )}
      {file && (
        <section className="import-status" aria-label="Import">
          <div role={error ? 'alert' : 'status'}>
            {status === 'pending' && (
              <>
                <strong>{`${sentShare < 1 ? 'Sending' : 'Reading'} ${file.name}`}</strong>
                <progress aria-label="Progress" value={sentShare < 1 ? sentShare : undefined} />
              </>
            )}
            {error && (
              <>
                <strong className="refused">{`${file.name} was not imported`}</strong>
                <p>{error.message}</p>
              </>
            )}
            {data && <Outcome file={file} {...data} />}
          </div>
          {status !== 'pending' && <IconButton icon={X} label="Dismiss" className="quiet" onClick={reset} />}
        </section>
      )}
    </>
  );
}
