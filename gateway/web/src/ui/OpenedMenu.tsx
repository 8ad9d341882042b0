import { Menu } from "@base-ui/react/menu";
import { Check } from "lucide-react";
import type { MenuEntry, MenuProps } from "./Menu";

export default function OpenedMenu({ trigger, entries }: MenuProps) {
  return (
    <Menu.Root defaultOpen>
      <Menu.Trigger render={trigger} />
      <Menu.Portal>
        <Menu.Positioner sideOffset={6} align="start">
          <Menu.Popup className="menu">
            {entries.map((entry) => (
              <Entry key={entry.label} entry={entry} />
            ))}
          </Menu.Popup>
        </Menu.Positioner>
      </Menu.Portal>
    </Menu.Root>
  );
}

function Entry({ entry }: { entry: MenuEntry }) {
  if ("icon" in entry) {
    return (
      <Menu.Item className="menu-item" onClick={entry.onClick}>
        <entry.icon />
        {entry.label}
      </Menu.Item>
    );
  }
  return (
    <Menu.RadioGroup
      aria-label={entry.label}
      value={entry.value}
      onValueChange={(next: string) => entry.onChange(next)}
    >
      {Object.entries(entry.options).map(([option, name]) => (
        <Menu.RadioItem key={option} className="menu-item" value={option}>
          <span className="grow">{name}</span>
          {option === entry.value && <Check />}
        </Menu.RadioItem>
      ))}
    </Menu.RadioGroup>
  );
}
