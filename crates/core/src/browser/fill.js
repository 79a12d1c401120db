// Is called on a field. Returns "selected" if keys can now replace its text, and "filled" if it takes no
// keys and has the value. It returns nothing if it cannot have that value.
function fill(text) {
  if (this.disabled || this.readOnly) return;
  this.focus();
  if (this instanceof HTMLSelectElement) {
    const wanted = text.trim().toLowerCase();
    const option = [...this.options].find((it) => it.label.trim().toLowerCase() === wanted || it.value === text);
    if (!option) return;
    option.selected = true;
  } else if (["color", "date", "datetime-local", "month", "range", "time", "week"].includes(this.type)) {
    // React notices a new value only if its own setter is passed by.
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(this, text);
    if (this.value !== text) return;
  } else if (this.isContentEditable) {
    getSelection().selectAllChildren(this);
    return "selected";
  } else {
    this.select();
    return "selected";
  }
  for (const name of ["input", "change"]) this.dispatchEvent(new Event(name, { bubbles: true }));
  return "filled";
}
