"""An X11 program that misbehaves on request, for the tests of desktops.

Usage: panel.py TITLE X Y. It appends what it gets to TITLE.log, and runs the statements that are
written to the pipe TITLE.do, with its own variables.
"""

import os
import sys
import tkinter as tk

title, left, top = sys.argv[1:]
root = tk.Tk(className="Panel")
root.title(title)
root.geometry(f"400x300+{left}+{top}")


def log(*words):
    with open(f"{title}.log", "a", encoding="utf-8") as file:
        print(*words, file=file)


def pay():
    log("pay")
    effect()


def count():
    status["text"] += "#"


def animate(frames, widget):
    widget["bg"] = widget["activebackground"] = f"#{frames * 37 % 256:02x}8080"
    if frames and is_animated:
        root.after(10, animate, frames - 1, widget)
    else:
        log("rest")


def obey(*_):
    for line in os.read(orders, 65536).decode().splitlines():
        exec(line, globals())
        root.update()
        log("did")


effect = count
is_animated = True
label = tk.Label(root, text="Invoice 17")
label.place(x=10, y=20, width=100, height=40)
button = tk.Button(root, text="Pay", command=pay)
button.place(x=280, y=20, width=100, height=40)
status = tk.Label(root, text="")
status.place(x=10, y=100, width=380, height=20)
entry = tk.Entry(root, insertontime=40, insertofftime=40)
entry.place(x=10, y=140, width=380, height=30)
entry.bind("<Return>", lambda _: (log("entered", entry.get()), entry.delete(0, "end")))
entry.focus_set()
canvas = tk.Canvas(root, bg="white", highlightthickness=0)
canvas.place(x=0, y=200, width=400, height=100)
canvas.bind("<Button>", lambda e: log("down", e.num, e.x, e.y, e.state & 0x4D))
canvas.bind("<ButtonRelease>", lambda e: log("up", e.num, e.x, e.y))
canvas.bind("<B1-Motion>", lambda e: log("drag", e.x, e.y))
root.bind("<F5>", lambda e: log("F5", e.state & 0x4D))
root.bind("<KeyRelease-Shift_L>", lambda _: log("shift up"))

os.mkfifo(f"{title}.do")
orders = os.open(f"{title}.do", os.O_RDWR)
root.createfilehandler(orders, tk.READABLE, obey)
root.mainloop()
