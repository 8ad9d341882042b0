import { useMutation } from "@tanstack/react-query";
import { lazy, Suspense, type ReactNode } from "react";
import { t } from "../i18n";
import { Button } from "./basics";
import { Failure } from "./requests";

const OpenedModal = lazy(() => import("./OpenedModal"));

export interface ModalProps {
  className: string;
  label: string;
  onClose: () => void;
  children: ReactNode;
}

/** Open for as long as it is rendered. Its machinery is left out of the first load. */
export function Modal(props: ModalProps) {
  return (
    <Suspense>
      <OpenedModal {...props} />
    </Suspense>
  );
}

export function Dialog({ title, onClose, children }: { title: string; onClose: () => void; children: ReactNode }) {
  return (
    <Modal className="dialog card stack" label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
    </Modal>
  );
}

interface FormDialogProps {
  title: string;
  action: string;
  /** For when "Cancel" could be read as the action. */
  refusal?: string;
  isDangerous?: boolean;
  /** Gets each field's text by its name. The dialog closes when it succeeds, and shows the error if it fails. */
  onSubmit: (field: (name: string) => string) => unknown;
  onClose: () => void;
  children: ReactNode;
}

export function FormDialog({ title, action, refusal, isDangerous, onSubmit, onClose, children }: FormDialogProps) {
  const submit = useMutation({
    mutationFn: async (form: FormData) => await onSubmit((name) => (form.get(name) as string | null)?.trim() ?? ""),
    onSuccess: onClose,
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          submit.mutate(new FormData(event.currentTarget));
        }}
      >
        {children}
        <Failure error={submit.error} />
        <div className="actions">
          <Button onClick={onClose}>{refusal ?? t("common.cancel")}</Button>
          <Button type="submit" className={isDangerous ? "danger" : "primary"} disabled={submit.isPending}>
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
