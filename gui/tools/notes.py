"""Notes and bookmarks: add, edit, delete, undo, list and search."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QUndoCommand, QUndoStack
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QSpinBox

from butfor.core.recording.format import MAX_NOTE_CHARACTERS
from butfor.core.recording.header import Note
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import FAINT, Label, button, choice, column, fill, named, row, text_box

WHOLE_STEP = "the whole step"
_MOST_LISTED = 500


class _Change(QUndoCommand):
    def __init__(self, session: Session, old: Note | None, new: Note | None) -> None:
        super().__init__("note" if (old or new or Note(0, 0)).text else "bookmark")
        self._document, self._old, self._new = session.document, old, new

    def redo(self) -> None:
        self._document.annotate(self._old, self._new)

    def undo(self) -> None:
        self._document.annotate(self._new, self._old)


class NotesTool(Tool):
    title, shortcut = "Notes", "N"
    purpose = "Write notes on steps, ranges and causes"
    needs_agent = needs_pause = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.history = QUndoStack(self)
        self.text = text_box("Note", "Write a note, and press Enter")
        self.text.setMaxLength(MAX_NOTE_CHARACTERS)
        self.text.returnPressed.connect(self._save)
        self.text.textEdited.connect(self._keep_draft)
        self.cause = choice("What the note is about", "A step, or one cause", lambda: None)
        self.length = named(QSpinBox(minimum=1, maximum=1_000_000), "Steps covered")
        self.length.setToolTip("How many steps the note covers, from this one on")
        self.save = button("Add", "Keep the note", self._save)
        self.search = text_box("Search notes", "Search")
        self.search.textChanged.connect(self._list)
        self.list = named(QListWidget(), "Notes and bookmarks")
        self.list.currentItemChanged.connect(self._go_to_selected)
        self.list.itemClicked.connect(self._go_to_selected)
        self.list.itemActivated.connect(self._edit)
        self.edit = button("Edit", "Change the selected note", self._edit)
        self.delete = button("Delete", "Remove the selected note (Ctrl+Z undoes it)", self._delete)
        about, steps = Label("About", FAINT, wrap=False), Label("Steps", FAINT, wrap=False)
        writing = row((self.text, 1), about, self.cause, steps, self.length, self.save)
        finding = row((self.search, 1), self.edit, self.delete)
        self.body.setLayout(column(writing, (self.list, 1), finding, margin=6))
        self.setFocusProxy(self.text)
        self._editing: Note | None = None
        self._draft: Note | None = None
        """The note as typed so far. It is stored like any other, but not yet in `history`."""
        session.annotated.connect(self._list)

    def toggle_bookmark(self) -> None:
        recording, cursor = self.session.recording, self.session.playback.cursor
        if recording is not None and self.session.playback.step:
            old = next((n for n in recording.notes_at(cursor) if n.bookmark and not n.text), None)
            new = None if old else Note(cursor, cursor, bookmark=True)
            self.history.push(_Change(self.session, old, new))

    def show_step(self, shown: Shown) -> None:
        domain = shown.domain
        names = [domain.name(feature, shown.step.scene) for feature in range(len(domain.features))]
        if answer := self.session.answer:
            names = [cause.name for cause in answer.causes]
        edited = [self._editing.cause] if self._editing and self._editing.cause else []
        fill(self.cause, list(dict.fromkeys([WHOLE_STEP, *edited, *names])))
        self.save.setText("Save" if self._editing else "Add")
        for one in (self.edit, self.delete):
            one.setEnabled(self._selected() is not None)

    def start_over(self) -> None:
        self._clear_form()
        self.history.clear()
        self._list()

    def _list(self) -> None:
        recording, wanted = self.session.recording, self.search.text().casefold()
        notes = [] if recording is None else sorted(recording.notes.values(), key=lambda n: n.first)
        found = [n for n in notes if wanted in (n.caption or "bookmark").casefold()]
        with QSignalBlocker(self.list):
            self.list.clear()
            for note in found[:_MOST_LISTED]:
                assert recording is not None
                seed, index, *_ = recording.summary[max(0, note.first - recording.first)].tolist()
                more = f" and {note.last - note.first} more" if note.last > note.first else ""
                words = note.caption or "★ Bookmark"
                item = QListWidgetItem(f"Seed {seed}, step {index}{more}:  {words}", self.list)
                item.setData(Qt.ItemDataRole.UserRole, note.id)
            if not found or len(found) > _MOST_LISTED:
                none = "No note matches." if wanted else "No notes yet."
                remark = "Search to see the rest." if found else none
                QListWidgetItem(remark, self.list).setFlags(Qt.ItemFlag.NoItemFlags)
        self.refresh_if_shown()

    def _selected(self) -> Note | None:
        item, recording = self.list.currentItem(), self.session.recording
        if item is None or recording is None:
            return None
        return recording.notes.get(item.data(Qt.ItemDataRole.UserRole))

    def _go_to_selected(self) -> None:
        if note := self._selected():
            self.session.playback.seek(note.first)

    def _take_selected(self) -> Note | None:
        """The selected note, after finishing the one that is being typed."""
        note, recording = self._selected(), self.session.recording
        if note is None or recording is None:
            return None
        self._finish(self._draft)
        return recording.notes.get(note.id)

    def _edit(self) -> None:
        if note := self._take_selected():
            self._editing = note
            self.refresh()
            self.text.setText(note.text)
            self.length.setValue(note.last - note.first + 1)
            self.cause.setCurrentText(note.cause or WHOLE_STEP)
            self.text.setFocus()

    def _delete(self) -> None:
        if note := self._take_selected():
            self.history.push(_Change(self.session, note, None))

    def _typed(self) -> Note | None:
        recording, text, old = self.session.recording, self.text.text().strip(), self._editing
        if recording is None or not text or self.session.playback.step is None:
            return None
        first = old.first if old else self.session.playback.cursor
        last = min(first + self.length.value(), recording.end) - 1
        cause = self.cause.currentText() if self.cause.currentIndex() > 0 else ""
        base = old or self._draft or Note(first, last)
        return replace(base, first=first, last=last, text=text, cause=cause)

    def _keep_draft(self) -> None:
        """Store the note at each key, so that it survives a quit or a kill before Enter."""
        self.session.playback.set_playing(False)
        before, self._draft = self._draft, self._typed()
        self.session.document.annotate(before, self._draft or self._editing)

    def _save(self) -> None:
        if note := self._typed():
            self._finish(note)
            self.list.setFocus()  # so that Space and the arrow keys steer play again

    def _finish(self, note: Note | None) -> None:
        old = self._editing
        self._clear_form()
        if note:
            self.history.push(_Change(self.session, old, note))

    def _clear_form(self) -> None:
        self._editing = self._draft = None
        self.text.clear()
        self.length.setValue(1)
        self.cause.setCurrentIndex(0)
