# Kinds of made-up things, for things.py. A language model wrote the words.
# An attribute has a kind of value, ways to say it, a question for it, and a question whether it is {v}.
# `extras` are what a thing may have or lack, and `link` ties it to a firm or a person.
- name: "the {} laptop"
  noun: model
  link: {label: manufacturer, says: ["is built by {v}", "comes from {v}"], role: "the company that builds {e}"}
  extras: [a backlit keyboard, a fingerprint reader, a touch screen, an HDMI port, a webcam cover, a stylus, a card slot]
  attributes:
    price: {value: [money, 400, 2900], says: ["costs {v}", "sells for {v}", "is priced at {v}"], asks: "How much is {e}?", whether: "Does {e} cost {v}?"}
    weight: {value: [measure, 900, 2600, g], says: ["weighs {v}", "has a weight of {v}", "comes in at {v}"], asks: "How heavy is {e}?", whether: "Does {e} weigh {v}?"}
    battery life: {value: [measure, 5, 22, hours], says: ["runs for {v} on a charge", "has a battery that lasts {v}"], asks: "How long does the battery of {e} last?", whether: "Does {e} run for {v}?"}
    colour: {value: [choice, silver, black, navy blue, white, dark green], says: ["is {v}", "comes in {v}", "has a {v} case"], asks: "What colour is {e}?", whether: "Is {e} {v}?"}
    units sold: {value: [count, 12, 480], unit: units, says: ["sold {v} units last week", "had weekly sales of {v} units"], asks: "How many units of {e} were sold?", whether: "Did {e} sell {v} units?"}
- name: "{} Hospital"
  noun: hospital
  link: {label: operator, says: ["is run by {v}", "belongs to {v}"], role: "the operator of {e}"}
  extras: [a maternity ward, an emergency room, a helipad, a dental unit, overnight visits, a pharmacy, free parking]
  attributes:
    beds: {value: [count, 20, 600], unit: beds, says: ["has {v} beds", "can hold {v} inpatients", "provides {v} beds"], asks: "How many beds does {e} have?", whether: "Does {e} have {v} beds?"}
    doctors: {value: [count, 4, 90], unit: doctors, says: ["employs {v} doctors", "has {v} physicians on its staff"], asks: "How many doctors work at {e}?", whether: "Do {v} doctors work at {e}?"}
    city: {value: [town], says: ["is in {v}", "is located in {v}", "stands in the centre of {v}"], asks: "Where is {e}?", whether: "Is {e} in {v}?"}
    opening year: {value: [year], says: ["opened in {v}", "took its first patients in {v}", "dates from {v}"], asks: "When did {e} open?", whether: "Did {e} open in {v}?"}
    renovation year: {value: [year], says: ["was renovated in {v}", "was refurbished in {v}"], asks: "When was {e} renovated?", whether: "Was {e} renovated in {v}?"}
    end of visiting hours: {value: [time], says: ["admits visitors until {v}", "ends its visiting hours at {v}"], asks: "Until when can I visit {e}?", whether: "Do visits at {e} end at {v}?"}
- name: "the {} account"
  noun: account
  link: {label: bank, says: ["is offered by {v}", "is a product of {v}"], role: "the bank behind {e}"}
  extras: [an overdraft, travel insurance, a credit card, free withdrawals abroad, paper statements, cashback, joint holders, cryptocurrency trading]
  attributes:
    monthly fee: {value: [money, 2, 40], says: ["costs {v} a month", "has a monthly fee of {v}", "is billed at {v} per month"], asks: "What is the fee for {e}?", whether: "Is the fee for {e} {v}?"}
    transfer fee: {value: [money, 2, 40], says: ["charges {v} for a transfer", "takes {v} on each wire"], asks: "What does a transfer from {e} cost?", whether: "Does {e} charge {v} for a transfer?"}
    interest rate: {value: [percent], says: ["pays {v} interest", "earns interest at {v}", "has a rate of {v}"], asks: "What interest does {e} pay?", whether: "Does {e} pay {v}?"}
    notice period: {value: [measure, 7, 90, days], says: ["requires {v} of notice", "can be closed with {v} of notice"], asks: "How much notice does {e} need?", whether: "Is the notice period of {e} {v}?"}
    statement frequency: {value: [choice, monthly, weekly, quarterly, yearly], says: ["sends statements {v}", "issues its statements {v}"], asks: "How often does {e} send statements?", whether: "Does {e} send statements {v}?"}
- name: "flight {}"
  code: true
  noun: flight
  link: {label: airline, says: ["is operated by {v}", "is flown by {v}"], role: "the airline of {e}"}
  extras: [a hot meal, Wi-Fi, checked luggage, seat selection, pets in the cabin, lounge access, power sockets]
  attributes:
    departure time: {value: [time], says: ["departs at {v}", "takes off at {v}", "is scheduled to leave at {v}"], asks: "When does {e} leave?", whether: "Does {e} leave at {v}?"}
    boarding time: {value: [time], says: ["boards at {v}", "starts boarding at {v}"], asks: "When does {e} board?", whether: "Does {e} board at {v}?"}
    gate: {value: [count, 1, 30], says: ["uses gate {v}", "goes from gate {v}"], asks: "Which gate is {e} at?", whether: "Is {e} at gate {v}?"}
    row: {value: [count, 1, 30], says: ["has your seat in row {v}", "seats you in row {v}"], asks: "Which row am I in on {e}?", whether: "Am I in row {v} on {e}?"}
    destination: {value: [town], says: ["flies to {v}", "lands in {v}", "is bound for {v}"], asks: "Where does {e} go?", whether: "Does {e} go to {v}?"}
    origin: {value: [town], says: ["starts from {v}", "sets out from {v}"], asks: "Where does {e} start?", whether: "Does {e} start from {v}?"}
    free seats: {value: [count, 2, 60], unit: free seats, says: ["has {v} free seats", "still has room for {v} travellers"], asks: "How many seats are left on {e}?", whether: "Are there {v} seats left on {e}?"}
- name: "{} Energy"
  noun: company
  link: {label: owner, says: ["is owned by {v}", "is a subsidiary of {v}"], role: "the parent company of {e}"}
  extras: [fixed tariffs, payment by direct debit, solar panels, a mobile app, prepaid meters, gift cards, weekend repairs]
  attributes:
    revenue: {value: [millions], says: ["had revenue of {v}", "took in {v} last year", "reported sales of {v}"], asks: "What was the revenue of {e}?", whether: "Did {e} have revenue of {v}?"}
    debt: {value: [millions], says: ["owes {v}", "carries {v} of debt"], asks: "How much debt does {e} have?", whether: "Does {e} owe {v}?"}
    chief executive: {value: [person], says: ["is led by {v}", "has {v} as its chief executive"], asks: "Who runs {e}?", whether: "Is {v} the head of {e}?"}
    founder: {value: [person], says: ["was founded by {v}", "was started by {v}"], asks: "Who founded {e}?", whether: "Did {v} found {e}?"}
    employees: {value: [count, 30, 9000], unit: employees, says: ["employs {v} people", "has a workforce of {v}", "has {v} employees"], asks: "How many people work for {e}?", whether: "Does {e} employ {v} people?"}
    seat: {value: [town], says: ["is registered in {v}", "has its legal seat in {v}"], asks: "Where is {e} registered?", whether: "Is {e} registered in {v}?"}
    largest plant: {value: [town], says: ["has its largest plant in {v}", "generates most of its power in {v}"], asks: "Where is the largest plant of {e}?", whether: "Is the largest plant of {e} in {v}?"}
- name: "the {} course"
  noun: course
  link: {label: provider, says: ["is organised by {v}", "is put on by {v}"], role: "the organiser of {e}"}
  extras: [a certificate, recorded lectures, a final exam, private tutoring, a textbook, field trips, evening sessions]
  attributes:
    teacher: {value: [person], says: ["is taught by {v}", "has {v} as its instructor"], asks: "Who teaches {e}?", whether: "Does {v} teach {e}?"}
    day: {value: [weekday], says: ["meets on {v}", "is held every {v}", "takes place on {v}"], asks: "On which day does {e} meet?", whether: "Does {e} meet on {v}?"}
    start date: {value: [date], says: ["begins on {v}", "starts on {v}"], asks: "When does {e} begin?", whether: "Does {e} begin on {v}?"}
    deadline: {value: [date], says: ["takes applications until {v}", "closes its enrolment on {v}"], asks: "What is the deadline for {e}?", whether: "Is the deadline for {e} {v}?"}
    students: {value: [count, 3, 40], unit: students, says: ["has {v} students", "enrolled {v} learners"], asks: "How many students take {e}?", whether: "Does {e} have {v} students?"}
    level: {value: [choice, beginners, experts, children, teachers, retirees], says: ["is meant for {v}", "is aimed at {v}"], asks: "Who is {e} for?", whether: "Is {e} for {v}?"}
- name: "the {} trail"
  noun: trail
  link: {label: keeper, says: ["is maintained by {v}", "is looked after by {v}"], role: "the body that maintains {e}"}
  extras: [camping, horse riding, drinking water, mountain biking, campfires, fishing, guided tours, drones]
  attributes:
    length: {value: [measure, 2, 48, km], says: ["is {v} long", "runs for {v}", "covers {v}"], asks: "How long is {e}?", whether: "Is {e} {v} long?"}
    climb: {value: [measure, 50, 1900, metres], says: ["climbs {v}", "gains {v} in height"], asks: "How far does {e} climb?", whether: "Does {e} climb {v}?"}
    surface: {value: [choice, gravel, sand, asphalt, bare rock, wooden boards], says: ["is surfaced with {v}", "runs over {v}"], asks: "What is the surface of {e}?", whether: "Does {e} run over {v}?"}
    first month: {value: [month], says: ["opens in {v}", "can be walked from {v}"], asks: "In which month does {e} open?", whether: "Does {e} open in {v}?"}
    shelters: {value: [count, 2, 15], unit: shelters, says: ["has {v} shelters", "passes {v} huts"], asks: "How many shelters are on {e}?", whether: "Are there {v} shelters on {e}?"}
- name: "order {}"
  code: true
  noun: order
  link: {label: carrier, says: ["is being carried by {v}", "was handed to {v}"], role: "the carrier of {e}"}
  extras: [gift wrapping, insurance, free returns, express delivery, a spare battery, an invoice, installation]
  attributes:
    status: {value: [choice, delivered, cancelled, shipped, refunded, delayed], says: ["has been {v}", "was {v}", "is marked as {v}"], asks: "What happened to {e}?", whether: "Has {e} been {v}?"}
    total: {value: [money, 8, 700], says: ["comes to {v}", "totals {v}", "was charged at {v}"], asks: "What is the total of {e}?", whether: "Does {e} come to {v}?"}
    shipping cost: {value: [money, 3, 30], says: ["has a shipping charge of {v}", "costs {v} to ship"], asks: "What does shipping cost for {e}?", whether: "Is shipping {v} for {e}?"}
    order date: {value: [date], says: ["was placed on {v}", "was made on {v}"], asks: "When was {e} placed?", whether: "Was {e} placed on {v}?"}
    items: {value: [count, 2, 19], unit: items, says: ["contains {v} items", "is made up of {v} products"], asks: "How many items are in {e}?", whether: "Does {e} contain {v} items?"}
    recipient: {value: [person], says: ["is addressed to {v}", "goes to {v}"], asks: "Who gets {e}?", whether: "Is {e} for {v}?"}
- name: "{}ol"
  noun: medicine
  link: {label: producer, says: ["is produced by {v}", "was developed by {v}"], role: "the developer of {e}"}
  extras: [a liquid form, a children's version, a dosing spoon, a slow-release tablet, a generic version, a patch]
  attributes:
    dose: {value: [measure, 5, 800, mg], says: ["is taken in doses of {v}", "has a usual dose of {v}"], asks: "What is the dose of {e}?", whether: "Is the dose of {e} {v}?"}
    daily limit: {value: [measure, 900, 4000, mg], says: ["must not exceed {v} a day", "is limited to {v} daily"], asks: "What is the daily limit for {e}?", whether: "Is {v} the daily limit for {e}?"}
    use: {value: [choice, migraine, asthma, insomnia, eczema, high blood pressure], says: ["treats {v}", "is prescribed for {v}", "relieves {v}"], asks: "What is {e} for?", whether: "Does {e} treat {v}?"}
    side effect: {value: [choice, nausea, dizziness, a dry mouth, drowsiness, a rash], says: ["can cause {v}", "may lead to {v}"], asks: "What side effect does {e} have?", whether: "Can {e} cause {v}?"}
    timing: {value: [choice, before meals, after meals, at bedtime, on waking], says: ["should be taken {v}", "is best swallowed {v}"], asks: "When should I take {e}?", whether: "Should {e} be taken {v}?"}
- name: "the {} server"
  noun: server
  link: {label: host, says: ["is hosted by {v}", "is rented from {v}"], role: "the host of {e}"}
  extras: [automatic updates, two-factor login, encryption at rest, root access, IPv6, hourly snapshots, single sign-on, an audit log]
  attributes:
    port: {value: [count, 1024, 9999], says: ["listens on port {v}", "accepts connections on port {v}"], asks: "Which port does {e} use?", whether: "Does {e} use port {v}?"}
    timeout: {value: [measure, 10, 600, seconds], says: ["times out after {v}", "drops idle clients after {v}"], asks: "What is the timeout of {e}?", whether: "Does {e} time out after {v}?"}
    system: {value: [choice, Debian, Windows, FreeBSD, Fedora, Alpine], says: ["runs {v}", "is built on {v}"], asks: "Which system does {e} run?", whether: "Does {e} run {v}?"}
    errors: {value: [count, 2, 300], unit: errors, says: ["logged {v} errors", "failed {v} requests"], asks: "How many errors did {e} log?", whether: "Did {e} log {v} errors?"}
    users: {value: [count, 2, 300], unit: users, says: ["serves {v} users", "has {v} active users"], asks: "How many users does {e} have?", whether: "Does {e} have {v} users?"}
    maintenance day: {value: [weekday], says: ["is restarted every {v}", "goes down for maintenance on {v}"], asks: "When is {e} restarted?", whether: "Is {e} restarted on {v}?"}
