import { Dialog as Base } from "@base-ui/react/dialog";
import type { ModalProps } from "./Dialog";

export default function OpenedModal({ className, label, onClose, children }: ModalProps) {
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
