import { Dialog } from "../ui/dialog";

const groups: Record<string, [string, string][]> = {
  "Go to": [
    ["g r", "Runs"],
    ["g i", "Inbox"],
    ["g e", "Environments"],
    ["g a", "Audit"],
    ["g m", "Metrics"],
    ["u", "Up to the list"],
  ],
  Everywhere: [
    ["j k", "Next, previous row"],
    ["Enter", "Open the row"],
    ["/", "Filter"],
    ["1 2 3", "Tabs"],
    ["t", "Light or dark"],
    ["?", "This help"],
  ],
  Decide: [
    ["a", "Approve"],
    ["d", "Deny"],
    ["r", "Ask the target again"],
    ["x", "Cancel an operation"],
    ["v", "Verify the audit log"],
  ],
  Environments: [
    ["s", "Open a shell"],
    ["w", "Watch the screen"],
    ["o", "Take over, hand back"],
    ["Shift Esc", "Leave a shell or screen"],
  ],
};

export function Help({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard" onClose={onClose}>
      <div className="help">
        {Object.entries(groups).map(([title, keys]) => (
          <section key={title}>
            <h3>{title}</h3>
            {keys.map(([chord, meaning]) => (
              <p key={chord}>
                {meaning}
                <span>
                  {chord.split(" ").map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </span>
              </p>
            ))}
          </section>
        ))}
      </div>
    </Dialog>
  );
}
