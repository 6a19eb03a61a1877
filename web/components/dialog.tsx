import { type MouseEvent, type ReactNode, useEffect, useRef } from 'react';
import { ApiError } from '../lib/api.ts';
import { withLocalTimes } from '../lib/typed-values.ts';

interface FormDialogProps {
  title: string;
  submit: string;
  onSubmit(): void;
  onClose(): void;
  /** The change that `onSubmit` sends. */
  request?: { isPending: boolean; error: Error | null };
  className?: string;
  children: ReactNode;
}

/** The second click of a double click lands on whatever the first one has put under the pointer. */
function ignoreRepeatedClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest('button')) return;
  event.preventDefault();
  event.stopPropagation();
}

/** Spread on an element, this makes the buttons in it take a double click as one click. */
export const SINGLE_CLICKS = { onClickCapture: ignoreRepeatedClick };

/** It stays open while its request is under way, since closing it would not take the request back. */
export function FormDialog(props: FormDialogProps): ReactNode {
  const { title, submit, onSubmit, onClose, request, className, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const isPending = request?.isPending ?? false;
  const error = request?.error;
  const isUnanswered = error instanceof ApiError && error.status === 0;
  return (
    <dialog
      ref={dialog}
      aria-label={title}
      className={className}
      onClose={() => (isPending ? dialog.current?.showModal() : onClose())}
      {...SINGLE_CLICKS}
    >
      <form
        className="form"
        onSubmit={(event) => {
          event.preventDefault();
          if (!isPending) onSubmit();
        }}
      >
        <h2>{title}</h2>
        <fieldset className="form" disabled={isPending}>
          {children}
        </fieldset>
        {error && (
          <p className="error" role="alert">
            {withLocalTimes(error.message)}
          </p>
        )}
        <div className="actions">
          {isPending && (
            <span className="note" role="status">
              Sent. Waiting for the server…
            </span>
          )}
          <button type="button" disabled={isPending} onClick={onClose}>
            {isUnanswered ? 'Close' : 'Cancel'}
          </button>
          <button type="submit" className="primary" disabled={isPending}>
            {submit}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** Asks before something that cannot be undone. */
export function ConfirmDialog(props: FormDialogProps): ReactNode {
  return <FormDialog className="confirm" {...props} />;
}
