<template>
  <div :class="['field', kind]">
    <label>
      <span>{{ label }}</span>
      <select v-if="kind == 'select'" :value="value" v-bind="described" @change="soon($event.target)">
        <option v-for="[choice, words] in JSON.parse(choices)" :key="choice" :value="choice">{{ words }}</option>
      </select>
      <input v-else-if="kind == 'checkbox'" type="checkbox" :checked="value == 'true'" v-bind="described"
        @change="submit(String($event.target.checked))">
      <input v-else-if="kind == 'date'" type="date" :value="value" v-bind="described" @change="soon($event.target)"
        @blur="$event.target.validity.badInput && ($event.target.value = value)">
      <input v-else type="text" :value="value" v-bind="described" @change="submit($event.target.value)">
    </label>
    <input v-if="kind == 'slider'" type="range" :min="span[0]" :max="span[1]" :step="span[2]" :value="value"
      :aria-label="label" @change="soon($event.target)">
    <div :id="`about-${_uid}`" class="about">
      <p v-if="refusal" role="alert">{{ refusal }}</p>
      <small v-if="hint">{{ hint }}</small>
    </div>
  </div>
</template>

<script>
module.exports = {
  computed: {
    described() {
      return { "aria-invalid": String(Boolean(this.refusal)), "aria-describedby": `about-${this._uid}` };
    },
  },
  methods: {
    // Arrow keys and a half-typed date pass through values that nobody meant.
    soon(input) {
      clearTimeout(this.waiting);
      const text = input.value;
      if (!input.validity.badInput) this.waiting = setTimeout(() => this.submit(text), input.type == "date" ? 900 : 300);
    },
  },
};
</script>
