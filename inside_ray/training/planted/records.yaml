# The words of the made-up records in records.py. A language model wrote them.
names: [Harbour, Linden, Old Mill, Bluebell, Copper Kettle, Northgate, Marlowe, Juniper, Red Fox, Seven Oaks, Tidewater, Amberley]
streets: [Quay Street, Elm Road, Station Avenue, Cannery Lane, High Street, Orchard Drive, Mill Way]
towns: [Portland, Leeds, Galway, Tucson, Halifax, Dunedin, Madison, Bristol]
inventions:
  - a short walk from the beach
  - and has been run by the same family since 1985
  - right in the historic centre
  - and has won several awards
  - with views of the river
  - next to the railway station
  - and was recently renovated
kinds:
  - noun: hotel
    features:
      freeParking: [free parking, parking at no charge]
      swimmingPool: [a swimming pool, a pool]
      petsAllowed: [rooms for guests with pets, pet-friendly rooms]
      breakfastIncluded: [complimentary breakfast, breakfast in the price]
      airportShuttle: [an airport shuttle, transport to the airport]
      wirelessInternet: [wireless internet, Wi-Fi]
      roomService: [room service]
      airConditioning: [air conditioning, air-conditioned rooms]
      fitnessCentre: [a gym, a fitness centre]
      wheelchairAccess: [wheelchair access, access for wheelchairs]
  - noun: bistro
    features:
      tableBooking: [table booking, reservations]
      terrace: [a terrace, seats on the terrace]
      homeDelivery: [home delivery, delivery]
      veganOptions: [vegan dishes, options for vegans]
      liveBand: [a live band, live music]
      kidsMenu: [a children's menu, a menu for kids]
      cardPayments: [payment by card, card payments]
      foodToGo: [food to go, takeaway]
      privateRoom: [a private room, a room for private parties]
      carPark: [a car park, parking]
  - noun: gym
    features:
      personal_training: [personal training, personal trainers]
      sauna: [a sauna]
      group_classes: [group classes, classes for groups]
      lockers: [lockers]
      child_care: [child care, care for children]
      day_passes: [day passes, passes for a single day]
      showers: [showers]
      climbing_wall: [a climbing wall]
      towel_service: [a towel service, towels]
      bike_storage: [bike storage, a place for bicycles]
  - noun: clinic
    features:
      AcceptsInsurance: [billing through insurance, insurance billing]
      WalkIns: [walk-in visits, walk-ins]
      VideoVisits: [video visits, appointments by video]
      OnSitePharmacy: [a pharmacy on site, its own pharmacy]
      HomeVisits: [home visits, visits at home]
      OnlineBooking: [online booking, booking over the internet]
      Interpreters: [interpreters]
      BloodTests: [blood tests]
      Vaccinations: [vaccinations]
      StreetParking: [street parking, parking on the street]
opinions:
  staff:
    good:
      review: ["Everyone who works here was so kind to us.", "Our host went out of her way to help, what a lovely team!"]
      summary: [the friendly staff, the attentive service, the helpful employees]
    bad:
      review: ["The guy at the desk rolled his eyes at me and walked off.", "Nobody even said hello. So rude!"]
      summary: [rude staff, poor customer service, unfriendly employees]
  price:
    good:
      review: ["Honestly a steal for what you get.", "We paid far less than we expected."]
      summary: [the reasonable prices, the good value, its affordability]
    bad:
      review: ["Way too expensive for what it is.", "I nearly fainted when I saw the bill."]
      summary: [high prices, being overpriced, the cost]
  waiting:
    good:
      review: ["We were looked after within five minutes.", "In and out in no time."]
      summary: [the quick service, the short waits]
    bad:
      review: ["We sat there for 45 minutes before anyone came.", "It took forever, and I had booked ahead."]
      summary: [long wait times, slow service, delays]
  cleanliness:
    good:
      review: ["The whole place is spotless.", "Not a speck of dust anywhere."]
      summary: [its cleanliness, the clean premises]
    bad:
      review: ["The toilets were filthy and the floor was sticky.", "There was mould on the wall, yuck."]
      summary: [a lack of cleanliness, poor hygiene]
  mood:
    good:
      review: ["Such a calm, cosy spot, I could have stayed all day.", "Love the vibe in here, very laid back."]
      summary: [the relaxed atmosphere, the pleasant ambience]
    bad:
      review: ["It was so loud that we could not hear each other.", "Packed and noisy, I got a headache."]
      summary: [the noise, a noisy atmosphere]
  location:
    good:
      review: ["Super easy to find and close to everything.", "It is two minutes from my office, so handy."]
      summary: [the convenient location, its location]
    bad:
      review: ["It is miles from anywhere and we got lost twice.", "Really hard to find, there is no sign."]
      summary: [the inconvenient location, being hard to find]
  coffee:
    good:
      review: ["The coffee they gave us was amazing.", "Best cappuccino I have had in years!"]
      summary: [the excellent coffee, the quality of the coffee]
    bad:
      review: ["My coffee was cold and tasted burnt.", "The coffee was like dishwater."]
      summary: [disappointing coffee, the quality of the coffee]
  decor:
    good:
      review: ["They have done the interior beautifully.", "Gorgeous furniture and plants everywhere."]
      summary: [the attractive decor, the stylish interior]
    bad:
      review: ["The inside looks like it has not been painted since the eighties.", "Torn chairs and peeling wallpaper."]
      summary: [the dated decor, a run-down interior]
  choice:
    good:
      review: ["So many things to choose from, there is something for everybody.", "I was surprised by how much they offer."]
      summary: [the wide selection, the variety on offer]
    bad:
      review: ["There was hardly anything to choose from.", "Half of what they list was not available."]
      summary: [the limited selection, a lack of options]
frames:
  place:
    - "{name} is a {noun} located at {street} in {town}."
    - "{name}, situated at {street}, is a local {noun} in {town}."
    - "Located in {town}, {name} is a popular {noun} on {street}."
  has:
    - "{It} offers {has}."
    - "{It} provides {has} for its customers."
    - "Amenities include {has}."
    - "Visitors can take advantage of {has}, which makes it a convenient choice."
  lacks: ["{It} does not offer {lacks}.", "However, the {noun} does not provide {lacks}.", "Visitors should not expect {lacks}."]
  both:
    - "{It} offers {has}, but does not have {lacks}."
    - "While it does not provide {lacks}, the {noun} does have {has}."
  days: ["{It} is open {days}.", "{It} operates {days}."]
  hours:
    - "{It} is open from {opens} to {shuts} {days}."
    - "{It} operates {days}, between {opens} and {shuts}."
    - "Its hours of operation are {opens} to {shuts} {days}."
  rating:
    - "{It} has a rating of {stars} stars."
    - "With an average rating of {stars} stars, the {noun} has been reviewed by several customers."
    - "Customers have given it {stars} out of 5 stars overall."
  good:
    - "Customers have praised {things}."
    - "According to the reviews, visitors appreciate {things}."
    - "One reviewer spoke highly of {things}."
    - "Positive reviews highlight {things} of the {noun}."
  bad:
    - "Some customers have complained about {things}."
    - "However, one reviewer expressed disappointment, citing {things}."
    - "Negative reviews mention issues such as {things}."
  mixed:
    - "Overall, {name} has received mixed reviews from its customers."
    - "While many visitors had a positive experience, there may be room for improvement in some areas."
    - "Despite some criticism, {name} appears to be a solid choice for those looking for a {noun} in the area."
  praised:
    - "Overall, {name} seems to be a well-liked {noun} that is worth a visit."
    - "The reviews are very positive, suggesting a high level of customer satisfaction."
  blamed:
    - "Overall, the reviews suggest that {name} has areas that need improvement."
