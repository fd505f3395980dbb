// One photograph with its outlines, to zoom and pan.

const MOST_ZOOM = 16;

/** The id is in the address so that the browser's cache cannot show an earlier picture of the same name. */
const addressOf = (photograph, path) => `${path}?${photograph.id}`;

class Viewer {
  hasFailed = false;
  #zoom = 1;
  #centre = { x: 0.5, y: 0.5 }; // the point of the picture that is in the middle, from 0 to 1
  #pointers = new Map();
  #stage;
  #layers;

  constructor(photograph, onFailure) {
    const picture = element("img", {
      className: photograph.isOverlay ? "photograph overlay" : "photograph",
      alt: fileName(photograph),
      src: addressOf(photograph, photograph.picture),
      onerror: () => {
        this.hasFailed = true;
        this.node.replaceWith(element("p", { className: "message" }, "The picture is not in this folder."));
        onFailure();
      },
    });
    const layer = (name) => element("img", { alt: "", src: `${addressOf(photograph, photograph.outlines)}#${name}` });
    this.#layers = new Map((photograph.layers ?? []).map((name) => [name, layer(name)]));
    this.#stage = element("div", { className: "stage" }, picture, ...this.#layers.values());
    this.node = element("div", { className: "viewer" }, this.#stage);
    this.#listen();
    this.fit();
  }

  showLayers(shown) {
    this.#layers.forEach((image, name) => (image.hidden = !shown.has(name)));
  }

  fit() {
    this.#zoom = 1;
    this.panBy(0, 0);
  }

  /** `around` is a pointer's event, under which the picture stays still. */
  zoomBy(factor, around) {
    const box = this.node.getBoundingClientRect();
    const right = around ? around.clientX - box.left - box.width / 2 : 0;
    const down = around ? around.clientY - box.top - box.height / 2 : 0;
    const zoom = clamp(this.#zoom * factor, 1, MOST_ZOOM);
    const growth = zoom / this.#zoom - 1;
    this.#zoom = zoom;
    this.panBy(-right * growth, -down * growth);
  }

  /** Moves the picture by pixels of the screen, but not out of view. */
  panBy(right, down) {
    const side = this.#zoom * Math.min(this.node.clientWidth, this.node.clientHeight) || 1;
    const margin = 0.5 / this.#zoom;
    this.#centre.x = clamp(this.#centre.x - right / side, margin, 1 - margin);
    this.#centre.y = clamp(this.#centre.y - down / side, margin, 1 - margin);
    // The stage is resized and not scaled, so that outlines stay thin.
    this.#stage.style.setProperty("--zoom", this.#zoom);
    this.#stage.style.setProperty("--x", this.#centre.x);
    this.#stage.style.setProperty("--y", this.#centre.y);
  }

  #listen() {
    const onWheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event);
    };
    this.node.addEventListener("wheel", onWheel, { passive: false });
    this.node.ondblclick = (event) => (this.#zoom > 1 ? this.fit() : this.zoomBy(3, event));
    this.node.onpointerdown = (event) => {
      this.node.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    this.node.onpointermove = (event) => this.#follow(event);
    this.node.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
  }

  /** One pointer drags, and two pinch. */
  #follow(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const gap = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
      this.zoomBy(gap(event) / gap(before), other);
    } else {
      this.panBy(event.clientX - before.clientX, event.clientY - before.clientY);
    }
  }
}
