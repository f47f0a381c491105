import { playHalf } from './wide-model/halves.js'

playHalf('second')
