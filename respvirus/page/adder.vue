<template>
  <form class="field adder" @submit.prevent="add($event.target.elements[0].value)">
    <label>
      <span>{{ label }}</span>
      <select v-if="choices.length">
        <option v-for="[choice, words] in choices" :key="choice" :value="choice">{{ words }}</option>
      </select>
      <input v-else type="text" required>
    </label>
    <button class="plain" :aria-label="label" @click="$event.detail > 1 && $event.preventDefault()">Add</button>
    <div class="about"><p v-if="refusal" role="alert">{{ refusal }}</p></div>
  </form>
</template>
