// The list of patients. Only the rows in view exist, so its length costs nothing.

const ROW_HEIGHT = 50;
const SPARE_ROWS = 4;

class PatientList {
  patients = [];
  #current = null;
  #node;
  #rows = element("div");
  #grades;
  #onChoice;

  constructor(node, grades, onChoice) {
    this.#node = node;
    this.#grades = grades;
    this.#onChoice = onChoice;
    node.append(this.#rows);
    node.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(node);
  }

  show(patients) {
    this.patients = patients;
    this.#rows.style.height = `${patients.length * ROW_HEIGHT}px`;
  }

  reveal(patient) {
    this.#current = patient;
    const top = this.patients.indexOf(patient) * ROW_HEIGHT;
    const least = top + 2 * ROW_HEIGHT - this.#node.clientHeight;
    this.#node.scrollTop = clamp(this.#node.scrollTop, least, top);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.#node.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const inView = this.patients.slice(first, first + Math.ceil(this.#node.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    this.#rows.replaceChildren(...inView.map((patient, offset) => this.#row(patient, first + offset)));
  }

  #row(patient, index) {
    const { given, open, highest, isDone, differs } = this.#grades.summary(patient);
    const progress = isDone ? `✓ ${gradeMark(highest)}` : given && `${given} of ${given + open}`;
    const row = element(
      "button",
      { className: `row ${patient.decision}`, title: patient.id, tabIndex: -1, onclick: () => this.#onChoice(patient) },
      element("span", { className: "clipped" }, patient.name),
      element("small", { className: "quiet" }, patient.decision !== "retake" && percent(patient.probability)),
      element(
        "small",
        { className: "clipped quiet" },
        element("span", { className: "toned" }, capitalised(patient.decision)),
        patient.day && ` · ${patient.day}`,
      ),
      element("small", { className: "mine" }, differs && "differs · ", progress),
    );
    row.setAttribute("aria-current", patient === this.#current);
    Object.assign(row.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    return row;
  }
}
