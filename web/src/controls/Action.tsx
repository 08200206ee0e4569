import { isValidElement, type ReactElement, type ReactNode, useLayoutEffect, useRef } from "react";
import { type Edit, editOf } from "./changes.ts";
import { Dialog } from "./Dialog.tsx";
import { type Fields, fieldsOf } from "./fields.ts";
import { useAction } from "./once.ts";
import { Problem } from "./Problem.tsx";

interface FormProps {
  /** On the button that does it. */
  action: string;
  /**
   * To change something that is stored, send only `edit.changed`. An element that it returns takes the form's place.
   * Otherwise the dialog closes.
   */
  run(fields: Fields, edit: Edit): Promise<unknown>;
  children: ReactNode;
  close(): void;
  /** Some of the work is done, and closing the form does not undo it. */
  isPartlyDone?: boolean;
}

interface Props extends Pick<FormProps, "run" | "children"> {
  /** On the button that opens it, and unless `action` is given, on the one that does it. */
  label: string;
  action?: string;
  title: string;
  look?: "primary" | "small" | "";
  /** Opens it, in place of a plain button. */
  trigger?: ReactElement;
}

/** A button that asks before it acts, with fields or only a sentence. With no fields, the focus starts on Cancel. */
export function Action({ label, action = label, title, look = "small", trigger, ...form }: Props): ReactNode {
  const button = (
    <button type="button" className={`button ${look}`}>
      {label}
    </button>
  );
  return (
    <Dialog title={title} trigger={trigger ?? button}>
      {(close) => <ActionForm {...form} action={action} close={close} />}
    </Dialog>
  );
}

export function ActionForm({ action, run, children, close, isPartlyDone }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const opened = useRef<Fields>({});
  useLayoutEffect(() => {
    if (form.current) opened.current = fieldsOf(form.current);
  }, []);
  // A result can hold a secret, which must not outlive the dialog.
  const { mutate, data, error, isPending } = useAction(
    async (fields: Fields) => run(fields, editOf(opened.current, fields)),
    { gcTime: 0 },
  );
  // A refusal is shown above the buttons, which in a tall form may be out of sight.
  useLayoutEffect(() => {
    if (error) form.current?.lastElementChild?.scrollIntoView({ block: "nearest" });
  }, [error]);
  if (isValidElement(data)) return data;
  return (
    <form
      ref={form}
      className="stack form"
      onSubmit={(event) => {
        event.preventDefault();
        if (isPending) return;
        mutate(fieldsOf(event.currentTarget), { onSuccess: (result) => isValidElement(result) || close() });
      }}
    >
      {children}
      <Problem error={error} />
      <div className="row buttons">
        <button type="button" className="button" onClick={close}>
          {isPartlyDone || isPending ? "Close" : "Cancel"}
        </button>
        {/* A button that is `disabled` would lose the focus, which a refusal should leave in the form. */}
        <button type="submit" className="button primary" aria-disabled={isPending}>
          {action}
        </button>
      </div>
    </form>
  );
}
