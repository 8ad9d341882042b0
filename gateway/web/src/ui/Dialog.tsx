import { Dialog as Base } from "@base-ui/react/dialog";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { t } from "../i18n";
import { Button } from "./basics";
import { Failure } from "./requests";

interface ModalProps {
  className: string;
  label: string;
  onClose: () => void;
  children: ReactNode;
}

/** Open for as long as it is rendered. */
export function Modal({ className, label, onClose, children }: ModalProps) {
  return (
    <Base.Root open onOpenChange={onClose}>
      <Base.Portal>
        <Base.Backdrop className="backdrop" />
        <Base.Popup className={className} aria-label={label}>
          {children}
        </Base.Popup>
      </Base.Portal>
    </Base.Root>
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
  isDangerous?: boolean;
  /** Gets each field's text by its name. The dialog closes when it succeeds, and shows the error if it fails. */
  onSubmit: (field: (name: string) => string) => unknown;
  onClose: () => void;
  children: ReactNode;
}

export function FormDialog({ title, action, isDangerous, onSubmit, onClose, children }: FormDialogProps) {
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
          <Button onClick={onClose}>{t("common.cancel")}</Button>
          <Button type="submit" className={isDangerous ? "danger" : "primary"} disabled={submit.isPending}>
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
