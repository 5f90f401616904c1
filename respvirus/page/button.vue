<template>
  <button type="button" class="plain" :aria-label="name" @click="once">{{ label }}</button>
</template>

<script>
module.exports = {
  methods: {
    // The second click of a double click would land on whatever has moved into this place.
    once({ detail }) {
      if (detail < 2) this.press("");
    },
  },
};
</script>
